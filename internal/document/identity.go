package document

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// FoldIdentity returns the form in which access rules compare an identity. Case, composition and
// space around it do not count. Letters that are merely alike, as ß and ss are, stay apart.
func FoldIdentity(identity string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, norm.NFC.String(strings.TrimSpace(identity)))
}
