package turtle

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	letter    = `[A-Za-z\x{C0}-\x{1FFF}\x{200C}\x{200D}\x{2070}-\x{218F}\x{2C00}-\x{2FEF}\x{3001}-\x{EFFFF}]`
	nameChar  = `(?:` + letter + `|[-_0-9\x{B7}\x{203F}\x{2040}])`
	localChar = `(?:` + nameChar + `|:|%[0-9A-Fa-f]{2}|\\[-_~.!$&'()*+,;=/?#@%])`
)

// A name may have dots inside it, but not at its end.
var (
	prefixedName = token(`(` + letter + `(?:\.*` + nameChar + `)*)?:(` + localChar + `(?:\.*` + localChar + `)*)?`)
	blankLabel   = token(`_:` + nameChar + `(?:\.*` + nameChar + `)*`)
	directive    = token(`(@?)((?i:prefix|base))\s`)
	iriReference = token(`<([^<>"{}|^\x60\x00-\x20]*)>`)
	languageTag  = token(`@([A-Za-z]+(?:-[A-Za-z0-9]+)*)`)
	number       = token(`[+-]?(?:(?:\d+\.?\d*|\.\d+)[eE][+-]?\d+|\d*\.\d+|\d+)`)
	quotedText   = token(`(?s:"""((?:"{0,2}(?:[^"\\]|\\.))*)"""|'''((?:'{0,2}(?:[^'\\]|\\.))*)''')|"((?:[^"\\\r\n]|\\.)*)"|'((?:[^'\\\r\n]|\\.)*)'`)
	bareWord     = token(`[a-z]+\b`)
	escape       = regexp.MustCompile(`(?s)\\(?:u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.)`)
)

func token(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) }

// scanner reads tokens. After its first error it is at the end, so every loop over it ends.
type scanner struct {
	text, rest string
	err        error
}

func (s *scanner) stop(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%d: %s", 1+strings.Count(s.text[:len(s.text)-len(s.rest)], "\n"), fmt.Sprintf(format, args...))
	}
	s.rest = ""
}

func (s *scanner) fail(expected string) {
	if line, _, _ := strings.Cut(s.skip(), "\n"); line != "" {
		s.stop("this is not Turtle: %s should stand where there is %.40q", expected, line)
	}
	s.stop("the text ends where %s should stand", expected)
}

func (s *scanner) checkEncoding() {
	for i, r := range s.text {
		if r == utf8.RuneError && !strings.HasPrefix(s.text[i:], "\uFFFD") {
			s.rest = s.text[i:]
			s.stop("the text is not UTF-8")
			return
		}
	}
}

// skip passes space and comments, and returns what is left.
func (s *scanner) skip() string {
	for s.rest = trim(s.rest); strings.HasPrefix(s.rest, "#"); {
		end := strings.IndexAny(s.rest, "\r\n")
		if end < 0 {
			end = len(s.rest)
		}
		s.rest = trim(s.rest[end:])
	}
	return s.rest
}

func trim(text string) string { return strings.TrimLeft(text, " \t\r\n") }

func (s *scanner) take(pattern *regexp.Regexp) []string {
	match := pattern.FindStringSubmatch(s.skip())
	if match != nil {
		s.rest = s.rest[len(match[0]):]
	}
	return match
}

func (s *scanner) accept(punctuation string) (found bool) {
	s.rest, found = strings.CutPrefix(s.skip(), punctuation)
	return found
}

func (s *scanner) expect(punctuation string) {
	if !s.accept(punctuation) {
		s.fail(strconv.Quote(punctuation))
	}
}

// keyword takes a word, unless it only begins a name.
func (s *scanner) keyword(word string) bool {
	return strings.HasPrefix(s.skip(), word) && bareWord.FindString(s.rest) == word && !prefixedName.MatchString(s.rest) && s.accept(word)
}

func (s *scanner) quoted() (string, bool) {
	match := s.take(quotedText)
	if match == nil {
		return "", false
	}
	return s.unescape(strings.ReplaceAll(strings.Join(match[1:], ""), "\r\n", "\n")), true
}

func (s *scanner) unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(sequence string) string {
		if sequence == `\'` || sequence == `\"` {
			return sequence[1:]
		}
		character, _, _, err := strconv.UnquoteChar(sequence, 0)
		if err != nil {
			s.stop("%q is no escape of Turtle's", sequence)
		}
		return string(character)
	})
}
