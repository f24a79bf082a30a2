package search

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/search/query"
	"github.com/docket/docket/internal/search/tokenizer"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// A snippet's words before and after its anchor, and the most bytes of each side.
const (
	wordsBefore, wordsAfter = 10, 22
	bytesBefore, bytesAfter = 120, 280
)

// excerpt is the text around a hit's anchor, which is one of its words.
type excerpt struct {
	text  []byte
	words []tokenizer.Word
	// opens and closes are whether it reaches the ends of its source.
	opens, closes bool
}

// addSnippets gives hits their snippets. One that has been purged just now loses its document.
func (x *Searcher) addSnippets(ctx context.Context, q *query.Query, hits []*hit) error {
	var (
		excerpts = make([]excerpt, len(hits))
		group    errgroup.Group
	)
	group.SetLimit(concurrency)
	for i, h := range hits {
		group.Go(func() (err error) {
			switch excerpts[i], err = x.readExcerpt(ctx, h); {
			case errors.Is(err, object.ErrPurged):
				h.Document = nil
			case errs.HasReason(err, repov2.Reason_DATA_LOSS), errs.HasReason(err, repov2.Reason_UNAVAILABLE):
				x.log.Error("a hit has no snippet", "cause", errs.From(err).Code())
			default:
				return err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var v tokenizer.Vocabulary
	tickets := make([][]tokenizer.Handle, len(hits))
	for i, e := range excerpts {
		tickets[i] = xslices.Map(e.words, func(word tokenizer.Word) tokenizer.Handle { return v.Add(hits[i].layout.GetLanguage(), e.text, word) })
	}
	err := v.Stem(ctx, x.db)
	for i, h := range hits {
		h.Fragments = excerpts[i].fragments(q.FindSpans(h.layout.GetLanguage(), xslices.Map(tickets[i], v.GetTerms), wordsAfter/2+1))
		h.Snippet = strings.Join(xslices.Map(h.GetFragments(), (*docketv1.SnippetFragment).GetText), "")
	}
	return err
}

// findSource returns the text that a hit's anchor is in, or nil.
func (h *hit) findSource() (source *storagev1.TextSource) {
	for _, s := range h.layout.GetSources() {
		if len(s.GetPositions()) > 0 && s.GetPositions()[0] <= h.Anchor {
			source = s
		}
	}
	return source
}

// readExcerpt reads around a hit's anchor, and says where that is.
func (x *Searcher) readExcerpt(ctx context.Context, h *hit) (e excerpt, _ error) {
	source, revision := h.findSource(), h.revision
	mark, exact := slices.BinarySearch(source.GetPositions(), h.Anchor)
	if !exact {
		mark--
	}
	refs, starts := read.GetObjectRefs(revision), source.GetStarts()
	if mark < 0 || refs[catalog.ID(source.GetObjectId())].Size < source.GetOffset()+source.GetLength() {
		return e, errs.New(repov2.Reason_DATA_LOSS, "the search index is damaged").WithDetail(`the search index is damaged; run "docket rebuild"`)
	}
	end := min(starts[mark]+markBytes+2*bytesAfter, source.GetLength())
	if mark > 0 && h.Anchor-source.GetPositions()[mark] < wordsBefore && starts[mark]-starts[mark-1] < 2*markBytes {
		mark--
	}
	release, err := x.readBytes.Reserve(min(refs[catalog.ID(source.GetObjectId())].Size, 2*object.ChunkSize))
	if err != nil {
		return e, err
	}
	defer release()
	text, err := readRange(ctx, x.objects, refs[catalog.ID(source.GetObjectId())], source.GetOffset()+starts[mark], end-starts[mark])
	if err != nil {
		return e, err
	}
	e, at := cutExcerpt(text, int(h.Anchor-source.GetPositions()[mark]))
	e.opens, e.closes = e.opens && mark == 0, e.closes && end == source.GetLength()
	h.Source, h.Offset = source.GetName(), starts[mark]+int64(at)
	return e, x.findSection(ctx, h.SearchHit, revision, refs)
}

// cutExcerpt returns what stands around one word of a text, and where that word begins.
func cutExcerpt(text []byte, anchor int) (e excerpt, at int) {
	var all []tokenizer.Word
	for word := range tokenizer.Split(text) {
		if all = append(all, word); len(all) > anchor+wordsAfter+1 {
			break
		}
	}
	if anchor >= len(all) {
		return e, 0
	}
	first, last := anchor, anchor
	for at = all[anchor].Start; first > max(0, anchor-wordsBefore) && at-all[first-1].Start <= bytesBefore; {
		first--
	}
	for last < min(len(all)-1, anchor+wordsAfter) && all[last+1].End-at <= bytesAfter {
		last++
	}
	start, end := all[first].Start, all[last].End
	if last == len(all)-1 {
		end = len(text)
	}
	e.opens, e.closes, end = first == 0, end == len(text) && end <= at+bytesAfter, min(end, at+bytesAfter)
	e.text = bytes.Clone(text[start:end])
	for _, word := range all[first : last+1] {
		e.words = append(e.words, tokenizer.Word{Start: word.Start - start, End: min(word.End, end) - start, ASCII: word.ASCII})
	}
	return e, at
}

// collapseSpaces puts one space for each run of spaces and control characters, and U+FFFD for what is not UTF-8.
func collapseSpaces(text string) string {
	afterBlank := false
	return strings.Map(func(r rune) rune {
		blank := unicode.IsSpace(r) || unicode.IsControl(r)
		if blank && afterBlank {
			return -1
		} else if blank {
			r = ' '
		}
		afterBlank = blank
		return r
	}, text)
}

// fragments puts an excerpt on one line, in pieces that are matches or are not.
func (e excerpt) fragments(spans []int) (pieces []*docketv1.SnippetFragment) {
	add := func(text string, match bool) {
		if text = collapseSpaces(text); text != "" {
			pieces = append(pieces, &docketv1.SnippetFragment{Text: text, Match: match})
		}
	}
	if len(e.words) == 0 {
		return nil
	}
	ellipsis := map[bool]string{false: "…"}
	lead, at := ellipsis[e.opens], 0
	for i := 0; i < len(spans); i++ {
		if spans[i] == 0 {
			continue
		}
		first := i
		for last := i + spans[i] - 1; i < last; last = max(last, i+spans[i]-1) {
			i++
		}
		add(lead+string(e.text[at:e.words[first].Start]), false)
		add(string(e.text[e.words[first].Start:e.words[i].End]), true)
		lead, at = "", e.words[i].End
	}
	add(lead+strings.TrimRightFunc(string(e.text[at:]), unicode.IsSpace)+ellipsis[e.closes], false)
	return pieces
}
