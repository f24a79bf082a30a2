package object

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"hash"
)

// ChunkSize is the distance between checkpoints, and so the least that a read verifies.
const ChunkSize = 1 << 20

// A marshalled SHA-256 is this magic, the state, a block's buffer and the length.
// On a block boundary the buffer is empty, so the state is all a checkpoint needs.
const stateMagic = "sha\x03"

// digester computes a SHA-256, and keeps its state at each chunk boundary.
type digester struct {
	hash        hash.Hash
	size        int64
	checkpoints []byte
}

func newDigester() *digester { return &digester{hash: sha256.New()} }

func (d *digester) write(p []byte) {
	for len(p) > 0 {
		if d.size > 0 && d.size%ChunkSize == 0 {
			d.checkpoints = append(d.checkpoints, getHashState(d.hash)...)
		}
		n := min(int64(len(p)), ChunkSize-d.size%ChunkSize)
		d.hash.Write(p[:n])
		d.size, p = d.size+n, p[n:]
	}
}

func (d *digester) finish(object *Unstaged) {
	object.Size, object.Checkpoints = d.size, d.checkpoints
	d.hash.Sum(object.SHA256[:0])
}

func getHashState(h hash.Hash) []byte {
	state, _ := h.(encoding.BinaryMarshaler).MarshalBinary() // SHA-256 never returns an error
	return state[len(stateMagic):][:sha256.Size]
}

// verifyChunk reports whether chunk number index takes the hash from the state
// before to the state after. The first chunk has no state before, and after the
// last comes the object's digest.
func verifyChunk(chunk []byte, index int64, before, after []byte, last bool) bool {
	h := sha256.New()
	if index > 0 {
		state := append([]byte(stateMagic), before...)
		state = append(state, make([]byte, sha256.BlockSize)...)
		state = binary.BigEndian.AppendUint64(state, uint64(index*ChunkSize))
		if h.(encoding.BinaryUnmarshaler).UnmarshalBinary(state) != nil {
			return false
		}
	}
	h.Write(chunk)
	if last {
		return bytes.Equal(h.Sum(nil), after)
	}
	return bytes.Equal(getHashState(h), after)
}
