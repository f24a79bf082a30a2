package tokenizer_test

import (
	"bytes"
	"slices"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/search/tokenizer"
)

// Words hold every letter and digit of a text, in order. A word alone is that word, and an ASCII one is found in capitals.
func FuzzIn(f *testing.F) {
	f.Add([]byte("INV-2031 iPhone x9: Straße, cafe\u0301 so\u00adft ﬁn\u200bx 東京タワー ｶﾞ ภาษา \xff\xc3 й"))
	f.Fuzz(func(t *testing.T, text []byte) {
		isLetter := func(r rune) bool { return (unicode.IsLetter(r) || unicode.IsNumber(r)) && r != 'ﾞ' && r != 'ﾟ' }
		var (
			end     int
			v       tokenizer.Vocabulary
			handles [][2]tokenizer.Handle
		)
		for word := range tokenizer.Split(text) {
			require.True(t, end <= word.Start && word.Start < word.End)
			require.False(t, bytes.ContainsFunc(text[end:word.Start], isLetter))
			written, alone := text[word.Start:word.End], word
			alone.Start, alone.End = 0, len(written)
			require.True(t, utf8.Valid(written))
			require.Equal(t, utf8.RuneCount(written) == len(written), word.ASCII)
			require.Equal(t, []tokenizer.Word{alone}, slices.Collect(tokenizer.Split(written)))
			if word.ASCII {
				// The slower way, which words outside ASCII take, must give the same term.
				written, alone.ASCII = bytes.ToUpper(written), false
			}
			end, handles = word.End, append(handles, [2]tokenizer.Handle{v.Add("", text, word), v.Add("", written, alone)})
		}
		require.False(t, bytes.ContainsFunc(text[end:], isLetter))
		require.NoError(t, v.Stem(t.Context(), nil))
		for _, both := range handles {
			require.Equal(t, v.GetTerms(both[0]), v.GetTerms(both[1]))
		}
	})
}
