// Package tokenizer cuts text into words, and gives each the terms that it is found by.
package tokenizer

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Word is a run of letters and digits, or one character of a script that is written without spaces.
type Word struct {
	Start, End int
	// ASCII is whether it has no other characters.
	ASCII bool
	// folded is set on an ASCII word that is known to have no capitals.
	folded bool
}

// small is the bit that digits and small letters have in ASCII, and capitals lack.
const small = 'a' - 'A'

var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// class is what a character does to a word.
type class uint8

const (
	gap class = iota
	letter
	// mark continues a word, and begins none.
	mark
	// alone is a word by itself.
	alone
)

// asciiClasses takes any other byte for a gap.
var asciiClasses = func() (classes [256]class) {
	for r := range utf8.RuneSelf {
		classes[r] = classifyRune(rune(r))
	}
	return classes
}()

func classifyRune(r rune) class {
	const zeroWidthSpace, firstUnspaced = '\u200B', '\u0E00'
	switch {
	// These are letters to Unicode, but they lengthen or voice the kana before them.
	case r == 'ー', r == 'ｰ':
		return alone
	case r == 'ﾞ', r == 'ﾟ':
		return mark
	case unicode.IsLetter(r), unicode.IsNumber(r):
		if r >= firstUnspaced && unicode.In(r, unspaced...) {
			return alone
		}
		return letter
	case unicode.IsMark(r), r != zeroWidthSpace && unicode.Is(unicode.Cf, r):
		return mark
	}
	return gap
}

// Split yields the words of a text. Bytes that are not UTF-8 part words, as a space does.
func Split(text []byte) iter.Seq[Word] {
	return func(yield func(Word) bool) {
		var (
			word   Word
			within class
		)
		for at, size := 0, 0; at < len(text); at += size {
			var next class
			if b := text[at]; b < utf8.RuneSelf {
				next, size = asciiClasses[b], 1
			} else {
				var r rune
				r, size = utf8.DecodeRune(text[at:])
				next = classifyRune(r)
			}
			if next != mark && (next != within || next == alone) {
				if word.End = at; within != gap && !yield(word) {
					return
				}
				word, within = Word{Start: at, ASCII: true}, next
			}
			if size > 1 {
				word.ASCII = false
			}
			// Most of a text is the rest of a word.
			if within == letter {
				shared := text[at]
				for ; at+size < len(text) && asciiClasses[text[at+size]] == letter; size++ {
					shared &= text[at+size]
				}
				word.folded = shared&small != 0
			}
		}
		if word.End = len(text); within != gap {
			yield(word)
		}
	}
}

func isASCII(word string) bool { return utf8.RuneCountInString(word) == len(word) }

// foldCase returns a word without its case, ligatures, width or invisible characters.
func foldCase(word string) string {
	if isASCII(word) {
		return strings.ToLower(word)
	}
	visible := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, word)
	return strings.ToLower(norm.NFKC.String(visible))
}

// undecomposed are the letters whose stroke, or second half, Unicode does not take for an accent.
var undecomposed = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "þ", "th", "ħ", "h", "ı", "i", "ς", "σ")

// removeAccents returns a lower-case word without its accents. Marks that make another letter stay: those of Indic scripts, of kana, and of й.
func removeAccents(word string) string {
	if isASCII(word) {
		return word
	}
	var base rune
	return undecomposed.Replace(norm.NFC.String(strings.Map(func(r rune) rune {
		switch {
		case !unicode.Is(unicode.Mn, r):
			base = r
		case unicode.In(base, unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Hebrew, unicode.Arabic) && base != 'и', r == '\u0301':
			return -1
		}
		return r
	}, norm.NFD.String(word))))
}
