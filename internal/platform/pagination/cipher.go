package pagination

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
)

// Cipher hides two numbers in a token. A counter in plain would tell a caller how much it is not shown.
type Cipher struct{ block cipher.Block }

// NewCipher returns the seal of an account's key.
func NewCipher(key [16]byte) Cipher {
	block, _ := aes.NewCipher(key[:]) // the length is one that it takes
	return Cipher{block}
}

// Encrypt returns the token of two numbers.
func (s Cipher) Encrypt(a, b int64) string {
	token := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(a)), uint64(b))
	s.block.Encrypt(token, token)
	return hex.EncodeToString(token)
}

// Decrypt is the inverse of Close. Another seal's token gives numbers that are as good as random.
func (s Cipher) Decrypt(text string) (a, b int64, ok bool) {
	token, err := hex.DecodeString(text)
	if err != nil || len(token) != aes.BlockSize {
		return 0, 0, false
	}
	s.block.Decrypt(token, token)
	return int64(binary.BigEndian.Uint64(token)), int64(binary.BigEndian.Uint64(token[8:])), true
}
