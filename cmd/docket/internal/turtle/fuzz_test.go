package turtle_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/cmd/docket/internal/turtle"
	"github.com/docket/docket/internal/platform/fuzztest"
)

// nTriple writes a term with every character escaped.
func nTriple(term turtle.Term) string {
	var text strings.Builder
	for _, r := range term.Text {
		fmt.Fprintf(&text, `\U%08X`, r)
	}
	switch term.Kind {
	case turtle.Blank:
		return "_:b"
	case turtle.Literal:
		return strings.TrimSuffix(`"`+text.String()+`"@`+term.Language, "@")
	}
	return "<" + text.String() + ">"
}

// What parses is text, and parses the same when it is written out as N-Triples.
func FuzzParse(f *testing.F) {
	f.Add(`@prefix : <x:> . :s a :o ; :p "a\"\u00e9\n"@de-CH, 'b'^^:t, """c""d""", -1.5e3, true . # end`)
	f.Add("PREFIX a: <x:>\r\n[ a:p [], (a:1 a:c\\/d a:%20 (_:b)) ] .")
	f.Add("@base <http://e.example/a%41/b?q> . BASE <c/> @prefix p: <#> . <../é> p:q <>, <%C3%A9#f> .")
	f.Add("@base <http://e.example/%FF/> . <a> <b> <c> .")
	f.Fuzz(func(t *testing.T, text string) {
		var (
			triples []turtle.Triple
			err     error
		)
		fuzztest.CheckAllocations(t, len(text), func() { err = turtle.Parse(text, func(each turtle.Triple) { triples = append(triples, each) }) })
		if err != nil {
			require.Regexp(t, `^[1-9]\d*: .`, err.Error())
			return
		}
		var written strings.Builder
		for _, each := range triples {
			require.True(t, utf8.ValidString(each.Subject.Text+" "+each.Predicate+" "+each.Object.Text), "%q", each)
			fmt.Fprintln(&written, nTriple(each.Subject), nTriple(turtle.Term{Text: each.Predicate}), nTriple(each.Object), ".")
		}
		expected, _ := parse(text)
		got, err := parse(written.String())
		require.NoError(t, err)
		require.Equal(t, expected, got)
	})
}
