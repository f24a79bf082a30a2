package object

import (
	"errors"
	"io"
)

// hashingReader hashes a body as it passes, and remembers how it ended.
type hashingReader struct {
	body   io.Reader
	digest *digester
	err    error
}

func (m *hashingReader) Read(p []byte) (n int, _ error) {
	if m.err == nil {
		n, m.err = m.body.Read(p)
		m.digest.write(p[:n])
	}
	return n, m.err
}

// getBodyError returns the body's own error, which a stack would pass off as its own.
func (m *hashingReader) getBodyError() error {
	if errors.Is(m.err, io.EOF) {
		return nil
	}
	return m.err
}

// finish reads what is left, and gives an object the size and digest of it all.
func (m *hashingReader) finish(object *Unstaged) error {
	_, err := io.Copy(io.Discard, m)
	m.digest.finish(object)
	return err
}
