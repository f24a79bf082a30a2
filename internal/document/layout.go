// Package document holds what the server and the client both know about a
// Document: its parts, its call number and its raw files. It does no I/O.
package document

import (
	"errors"
	"net/url"
	"strings"

	"github.com/docket/docket/internal/document/codec"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// The kinds of part.
const (
	Core       = repov2.DocumentPart_DOCUMENT_PART_CORE
	Blobs      = repov2.DocumentPart_DOCUMENT_PART_BLOBS
	Parsed     = repov2.DocumentPart_DOCUMENT_PART_PARSED
	Chunks     = repov2.DocumentPart_DOCUMENT_PART_CHUNKS
	Embeddings = repov2.DocumentPart_DOCUMENT_PART_EMBEDDINGS
)

const (
	resultsPath       = "search_metadata.semantic_results"
	segmentationsPath = "search_metadata.segmentations"
	embeddingsPath    = "search_metadata.embedding_sets"
)

var layout = func() *codec.Layout {
	layout, err := codec.NewLayout((&repov2.Document{}).ProtoReflect().Descriptor(), "doc_id", Core.Number(),
		codec.Field(Blobs.Number(), "blob_bag"),
		codec.Field(Parsed.Number(), "parser_results"),
		codec.Chunked(Chunks.Number(), resultsPath, "result_id"),
		codec.Keyed(Chunks.Number(), segmentationsPath, "segmentation_id"),
		codec.Keyed(Embeddings.Number(), embeddingsPath, "segmentation_id", "embedding_set_id"),
	)
	if err != nil {
		panic(err)
	}
	return layout
}()

// Part is one part of a document, as a Document that holds nothing else.
type Part struct {
	Selector *repov2.PartSelector
	Content  *repov2.Document
}

// Encode returns the bytes that the part is stored as.
func (p Part) Encode() ([]byte, error) {
	return codec.Fragment{Message: p.Content}.Encode()
}

// Split cuts a document into its parts, CORE first. They share its memory.
func Split(doc *repov2.Document) ([]Part, error) {
	fragments, err := layout.Split(doc)
	if err != nil {
		return nil, err
	}
	parts := make([]Part, len(fragments))
	for i, fragment := range fragments {
		selector := &repov2.PartSelector{Part: repov2.DocumentPart(fragment.Part)}
		switch fragment.Path {
		case resultsPath:
			selector.ResultId = fragment.Keys[0]
		case segmentationsPath:
			selector.SegmentationId = fragment.Keys[0]
		case embeddingsPath:
			selector.SegmentationId, selector.EmbeddingSetId = fragment.Keys[0], fragment.Keys[1]
		}
		parts[i] = Part{selector, fragment.Message.(*repov2.Document)}
	}
	return parts, nil
}

// Key is a selector as a comparable value.
type Key struct {
	Part                               repov2.DocumentPart
	Result, Segmentation, EmbeddingSet string
}

// KeyOf returns the selector's key.
func KeyOf(s *repov2.PartSelector) Key {
	return Key{s.GetPart(), s.GetResultId(), s.GetSegmentationId(), s.GetEmbeddingSetId()}
}

// InexactKey says what is wrong with a key that is not Exact.
const InexactKey = "names no single part. CHUNKS takes result_id or segmentation_id, " +
	"EMBEDDINGS takes segmentation_id and embedding_set_id, and other parts take no id"

// Exact reports whether the key has just the ids that name one part of its kind.
func (k Key) Exact() bool {
	result, segmentation, set := k.Result != "", k.Segmentation != "", k.EmbeddingSet != ""
	switch k.Part {
	case Chunks:
		return result != segmentation && !set
	case Embeddings:
		return !result && segmentation && set
	default:
		return !result && !segmentation && !set
	}
}

// Wider returns every key that selects this part in a read, where an id left out matches all.
func (k Key) Wider() [4]Key {
	return [4]Key{
		k,
		{Part: k.Part},
		{Part: k.Part, Segmentation: k.Segmentation},
		{Part: k.Part, EmbeddingSet: k.EmbeddingSet},
	}
}

// Rank orders parts as the layout's rules do.
func (k Key) Rank() int {
	if k.Part == Chunks && k.Result == "" {
		return 2*int(k.Part) + 1
	}
	return 2 * int(k.Part)
}

// String names the part, as in "CORE" or "CHUNKS/segmentation/pages".
func (k Key) String() string {
	name := strings.TrimPrefix(k.Part.String(), "DOCUMENT_PART_")
	for _, id := range [][2]string{{"result", k.Result}, {"segmentation", k.Segmentation}, {"set", k.EmbeddingSet}} {
		if id[1] != "" {
			name += "/" + id[0] + "/" + url.PathEscape(id[1])
		}
	}
	return name
}

// ParseSelector is the inverse of Key.String.
func ParseSelector(name string) (*repov2.PartSelector, error) {
	words := strings.Split(name, "/")
	s := &repov2.PartSelector{Part: repov2.DocumentPart(repov2.DocumentPart_value["DOCUMENT_PART_"+strings.ToUpper(words[0])])}
	ids := map[string]*string{"result": &s.ResultId, "segmentation": &s.SegmentationId, "set": &s.EmbeddingSetId}
	var err error
	for words = words[1:]; len(words) > 1 && ids[words[0]] != nil && err == nil; words = words[2:] {
		*ids[words[0]], err = url.PathUnescape(words[1])
	}
	if err != nil || len(words) > 0 || s.GetPart() == 0 || !KeyOf(s).Exact() {
		return nil, errors.New("a part is CORE, BLOBS, PARSED, CHUNKS/result/ID, CHUNKS/segmentation/ID or EMBEDDINGS/segmentation/ID/set/ID")
	}
	return s, nil
}
