package search

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/codec"
	"github.com/docket/docket/internal/document/derived"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/search/query"
	"github.com/docket/docket/internal/search/tokenizer"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// The most of one document that is indexed. Indexing holds 32 bytes for each word.
const (
	maxTextBytes = 64 << 20
	maxWords     = 8_000_000
)

const (
	// sourceGap keeps a phrase from running from one text into the next.
	sourceGap = 100
	// A layout notes where a word begins at least this often, so that a snippet reads little.
	markWords, markBytes = 256, 4 << 10
)

// origin is an object that holds text: a part, or else a rendition.
type origin struct {
	name string
	ref  object.Ref
	part bool
}

// text is the words of one revision on their way into the index.
type text struct {
	revision   *catalog.Revision
	callNumber []byte
	origins    []origin
	// digest names the origins.
	digest []byte

	layout *storagev1.TextLayout
	// contents has an element for each of the layout's sources, until its words are taken.
	contents [][]byte
	words    int
	// partial is set if some text is left out, and damaged if that is because stored data is.
	partial, damaged bool
	// unavailable are the origins that could not be read, for now.
	unavailable []catalog.ID
}

func newText(revision *catalog.Revision) *text {
	address := revision.Accession.GetAddress()
	t := &text{revision: revision, callNumber: []byte(document.CallNumber(address)), layout: &storagev1.TextLayout{}}
	refs, digest := read.GetObjectRefs(revision), sha256.New()
	add := func(name string, id []byte, part bool) {
		t.origins = append(t.origins, origin{name, refs[catalog.ID(id)], part})
		digest.Write(id)
	}
	parts, files := derived.FindTextSources(address, revision.Contents)
	if core := typed.Find(revision.Contents, document.Key{Part: document.Core}); core != nil {
		add("body", core.GetObjectId(), true)
	}
	for _, file := range files {
		add(file.GetEntry().GetBlobId(), file.GetObjectId(), false)
	}
	for _, part := range parts {
		add(document.KeyOf(part.GetEntry().GetSelector()).String(), part.GetObjectId(), true)
	}
	t.digest = digest.Sum(nil)[:16]
	t.damaged = revision.Damage != nil
	t.partial = t.damaged
	return t
}

// size is about what reading it holds.
func (t *text) size() (size int64) {
	for _, o := range t.origins {
		size += o.ref.Size
	}
	return min(size, maxTextBytes)
}

// isPrefetched reports whether all its bytes came with the revision.
func (t *text) isPrefetched() bool {
	return !slices.ContainsFunc(t.origins, func(o origin) bool { return o.ref.Unverified == nil })
}

// read fetches as much as it can. Bytes that are lost, or out of reach, must not hold up the documents behind them.
func (t *text) read(fetch func(ref object.Ref, length int64) ([]byte, error)) {
	buffer := int64(maxTextBytes)
	for _, o := range t.origins {
		length := o.ref.Size
		if !o.part {
			length = min(length, buffer)
		}
		data, err := fetch(o.ref, length)
		doc := &repov2.Document{}
		if err == nil && o.part {
			err = codec.Merge(doc, data)
		}
		t.partial = t.partial || err != nil || length < o.ref.Size
		if errs.HasReason(err, repov2.Reason_DATA_LOSS) {
			t.damaged = true
			continue
		}
		if err != nil {
			t.unavailable = append(t.unavailable, o.ref.ID)
			continue
		}
		add := func(name string, offset, length int64) {
			if t.partial, length = t.partial || length > buffer, min(length, buffer); length > 0 {
				t.layout.Sources = append(t.layout.Sources, &storagev1.TextSource{Name: name, ObjectId: o.ref.ID[:], Offset: offset, Length: length})
				t.contents, buffer = append(t.contents, data[offset:][:length]), buffer-length
			}
		}
		// A string's bytes stand together in its encoded message.
		addString := func(name, value string) { add(name, int64(bytes.Index(data, []byte(value))), int64(len(value))) }
		switch fields := doc.GetSearchMetadata(); {
		case !o.part:
			add(o.name, 0, length)
		case len(fields.GetSegmentations()) > 0:
			addString(o.name, fields.GetSegmentations()[0].GetDerivedText())
		default:
			t.layout.Language = tokenizer.ParseLanguage(fields.GetLanguage())
			addString("title", fields.GetTitle())
			addString(o.name, fields.GetBody())
		}
	}
}

// isUnavailable reports whether a source, which may be nil, is in one of the origins that could not be read.
func (t *text) isUnavailable(source *storagev1.TextSource) bool {
	return slices.ContainsFunc(t.unavailable, func(id catalog.ID) bool { return bytes.Equal(id[:], source.GetObjectId()) })
}

// getRetryDelay returns how long after indexing the text is read again, or nil if that would add nothing.
func (t *text) getRetryDelay() *time.Duration {
	switch {
	case len(t.unavailable) > 0:
		return new(unavailableRetryDelay)
	case t.damaged:
		return new(damagedRetryDelay)
	default:
		return nil
	}
}

// scan calls visit for each word that has been read. It counts them, and marks their positions in the layout.
func (t *text) scan(v *tokenizer.Vocabulary, visit func(ticket tokenizer.Handle, position uint32)) {
	var position uint32
	t.words = 0
	for i, source := range t.layout.GetSources() {
		if source.GetName() != "title" {
			position = max(position+sourceGap, query.TitlePositions)
		}
		source.Positions, source.Starts = nil, nil
		nextPosition, nextStart := position, 0
		for word := range tokenizer.Split(t.contents[i]) {
			if t.words == maxWords {
				t.partial = true
				break
			}
			if position >= nextPosition || word.Start >= nextStart {
				source.Positions, source.Starts = append(source.Positions, position), append(source.Starts, int64(word.Start))
				nextPosition, nextStart = position+markWords, word.Start+markBytes
			}
			visit(v.Add(t.layout.GetLanguage(), t.contents[i], word), position)
			position++
			t.words++
		}
	}
}
