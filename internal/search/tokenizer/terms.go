package tokenizer

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/language"

	"github.com/docket/docket/internal/postgres"
)

// Term is 63 bits of a digest of a language and of a word's stem in it.
type Term = int64

// Terms are what a word is found by: its stem without accents, and the stem of it without accents. Most often they are the same.
// A stemmer needs the accents, and people leave them out.
type Terms [2]Term

// Overlaps reports whether two words find each other.
func (t Terms) Overlaps(other Terms) bool {
	return slices.Contains(other[:], t[0]) || slices.Contains(other[:], t[1])
}

var languages = map[string]string{
	"ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek", "en": "english", "es": "spanish", "et": "estonian", "eu": "basque",
	"fi": "finnish", "fr": "french", "ga": "irish", "hi": "hindi", "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian",
	"lt": "lithuanian", "nb": "norwegian", "ne": "nepali", "nl": "dutch", "nn": "norwegian", "no": "norwegian", "pt": "portuguese", "ro": "romanian",
	"ru": "russian", "sr": "serbian", "sv": "swedish", "ta": "tamil", "tr": "turkish", "yi": "yiddish",
}

// ParseLanguage returns Postgres's name for a language tag or an English name, or nothing for one that it has no stemmer for.
func ParseLanguage(stated string) string {
	if stated = strings.ToLower(strings.TrimSpace(stated)); stated == "" {
		return ""
	}
	if base, confidence := language.Make(stated).Base(); confidence == language.Exact {
		return languages[base.String()]
	}
	if slices.Contains(slices.Collect(maps.Values(languages)), stated) {
		return stated
	}
	return ""
}

// Handle stands for a word's terms. It is its one term, or below 0 if the vocabulary has yet to stem it.
type Handle = int64

// Vocabulary gathers words, so that Postgres stems each once, and all in one round trip. The zero value is ready.
type Vocabulary struct {
	// tickets are by language, and then by the word as it is written.
	tickets map[string]map[string]Handle
	// last are those of the language that was last noted.
	last     map[string]Handle
	language string
	terms    []Terms
	buffer   []byte
}

func hashTerm(language, stem string) Term {
	if language != "" {
		stem = language + " " + stem
	}
	return Term(xxhash.Sum64String(stem) >> 1)
}

// Add takes in a word of a text.
func (v *Vocabulary) Add(language string, text []byte, word Word) Handle {
	written := text[word.Start:word.End]
	if language == "" && word.ASCII {
		if !word.folded {
			v.buffer = append(v.buffer[:0], written...)
			for i := range v.buffer {
				v.buffer[i] |= small
			}
			written = v.buffer
		}
		return Term(xxhash.Sum64(written) >> 1)
	}
	if v.last == nil || language != v.language {
		v.setLanguage(language)
	}
	handle, known := v.last[string(written)]
	if !known {
		handle, v.terms = ^Handle(len(v.terms)), append(v.terms, Terms{})
		v.last[string(written)] = handle
	}
	return handle
}

func (v *Vocabulary) setLanguage(language string) {
	if v.tickets == nil {
		v.tickets = map[string]map[string]Handle{}
	}
	if v.tickets[language] == nil {
		v.tickets[language] = map[string]Handle{}
	}
	v.language, v.last = language, v.tickets[language]
}

// Stem works out the terms of all that has been noted.
func (v *Vocabulary) Stem(ctx context.Context, db *postgres.DB) error {
	for language, handles := range v.tickets {
		var (
			forms []string
			// Each word has a form as it is, and then one without accents if that differs.
			first, last []int
			order       []Handle
		)
		for written, handle := range handles {
			word := foldCase(written)
			order, first, forms = append(order, handle), append(first, len(forms)), append(forms, word)
			if plain := removeAccents(word); plain != word {
				forms = append(forms, plain)
			}
			last = append(last, len(forms)-1)
		}
		if language != "" {
			// Postgres has no stem for a stop word. It is kept as it is, so that phrases hold.
			if err := db.Query(ctx, postgres.Into(&forms), `
				SELECT ARRAY(SELECT coalesce((ts_lexize((SELECT oid FROM pg_ts_dict WHERE dictname = $1::text || '_stem' LIMIT 1), word))[1], word) FROM unnest($2::text[]) word)`,
				language, forms); err != nil {
				return err
			}
		}
		for i, handle := range order {
			v.terms[^handle] = Terms{hashTerm(language, removeAccents(forms[first[i]])), hashTerm(language, removeAccents(forms[last[i]]))}
		}
	}
	return nil
}

// GetTerms redeems a ticket, after Stem.
func (v *Vocabulary) GetTerms(handle Handle) Terms {
	if handle < 0 {
		return v.terms[^handle]
	}
	return Terms{handle, handle}
}
