// Package source opens an original as text, or as a package of XML.
package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/docket/docket/internal/extraction/sandbox"
)

// Charset returns the one that a claim or the media type states, if any.
func Charset(s *sandbox.Session) string {
	_, parameters, _ := mime.ParseMediaType(s.MediaType)
	return cmp.Or(s.Claim.GetCharset(), parameters["charset"])
}

// Text returns some bytes as UTF-8 whose lines end in a line feed. They are in a charset, by default UTF-8, unless a byte order mark says otherwise.
func Text(in io.Reader, charset string) io.Reader {
	decoder := transform.Transformer(transform.Nop)
	if stated, err := htmlindex.Get(charset); err == nil && stated != unicode.UTF8 {
		decoder = stated.NewDecoder()
	}
	return &lines{from: transform.NewReader(in, transform.Chain(unicode.BOMOverride(decoder), encoding.UTF8Validator))}
}

// lines gives every line the same ending, and counts them for the error of one that does not decode.
type lines struct {
	from        io.Reader
	count       int
	afterReturn bool
}

func (l *lines) Read(p []byte) (int, error) {
	n, err := l.from.Read(p)
	if read := p[:n]; n > 0 && (l.afterReturn || bytes.IndexByte(read, '\r') >= 0) {
		n = 0
		for _, b := range read {
			if b != '\n' || !l.afterReturn {
				p[n], n = b, n+1
			}
			if l.afterReturn = b == '\r'; l.afterReturn {
				p[n-1] = '\n'
			}
		}
	}
	if l.count += bytes.Count(p[:n], []byte("\n")); errors.Is(err, encoding.ErrInvalidUTF8) {
		err = fmt.Errorf("line %d is not UTF-8; save the file as UTF-8, or declare its charset, such as windows-1252", l.count+1)
	}
	return n, err
}
