package seed

import (
	"fmt"
	"strings"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

var papers = []struct{ id, title, scheme, concept, abstract string }{
	{"checksums", "Checksums at rest", topics, "integrity", "Disks lose bits without saying so. A digest for each block finds the damage before a reader does."},
	{"erasure-codes", "Erasure codes for cold storage", topics, "storage", "Three copies cost too much for data that nobody reads. Parity blocks give the same durability for half the disks."},
	{"tape", "Thirty years on tape", topics, "magnetic-media", "Tape outlives the drives that read it. Migration, and not decay, sets the cost of keeping it."},
	{"consensus", "Consensus with slow disks", topics, "replication", "A log is as fast as its slowest quorum. Grouping commits hides most of the wait."},
	{"fixity", "Fixity checks in small archives", subjects, "preservation", "Few archives verify what they hold. A monthly digest of every file takes one night."},
}

// fillResearch makes parsed papers, their segments and embeddings at a pipeline's node, and then their concept tags.
func fillResearch(l *loader) {
	l.note(l.register())
	at := func(i int) *repov2.NodeAddress { return client.Intake(research, "papers", papers[i].id) }
	paper := func(i int, more string) *repov2.Document {
		p := papers[i]
		if i > 0 {
			more += `, "cites": [` + linkTo(at(i-1), 0, papers[i-1].title) + `]`
		}
		return &repov2.Document{
			SearchMetadata: &repov2.SearchMetadata{Title: p.title, Body: p.abstract, DocumentType: "paper", Language: "en", SourceUri: "https://example.com/papers/" + p.id},
			StructuredData: l.typed("Paper", `"year": %d%s`, 2020+i, more),
		}
	}
	for i, p := range papers {
		doc := paper(i, "")
		doc.ParserResults = map[string]*repov2.ParserResult{"plain": {ParserVersion: "1", Result: l.typed("Pages", `"pages": [%q, %q]`, p.title, p.abstract)}}
		l.save(at(i), doc)
		l.embed(p.id, p.title, p.abstract)
	}

	_, err := l.Documents.ListDocuments(l.ctx, &repov2.ListDocumentsRequest{
		AccountId: research, Filter: &repov2.DocumentFilter{Concept: &repov2.ConceptFilter{Concept: &typesv1.ConceptRef{SchemeId: topics, ConceptId: "storage"}}},
	})
	if client.Failure(err).GetReason() == repov2.Reason_SCHEME_NOT_MOUNTED {
		fmt.Fprintln(l.out, `The papers have no concept tags, since the host has not mounted the schemes that "docket seed --write-schemes" writes.`)
		return
	}
	l.note(nil, err)
	for i, p := range papers {
		l.save(at(i), paper(i, fmt.Sprintf(`, "topics": [{"scheme_id": %q, "concept_id": %q}]`, p.scheme, p.concept)))
	}
	l.save(client.Intake(research, "papers", "reading-list"), &repov2.Document{
		SearchMetadata: &repov2.SearchMetadata{Title: "Reading list on storage", DocumentType: "list"},
		StructuredData: l.typed("Paper", `"year": 2026, "cites": [{"label": "All on storage", "dynamic_target": {"sort": {"field": "DOCUMENT_SORT_FIELD_TITLE"},
			"filter": {"concept": {"concept": {"scheme_id": %q, "concept_id": "storage"}, "expansion": {"narrower": true}}}}}]`, topics),
	})
}

// embed saves a text's sentences, each with its counts of vowels as a vector.
func (l *loader) embed(id, title, text string) {
	cut := &repov2.Segmentation{
		SegmentationId: "sentences", Source: &repov2.Segmentation_SourceField{SourceField: "search_metadata.body"}, OffsetUnit: repov2.OffsetUnit_OFFSET_UNIT_UTF8_BYTES,
	}
	set := &repov2.EmbeddingSet{SegmentationId: "sentences", EmbeddingSetId: "vowels", Model: "vowel-counts", Dimension: 5}
	for i, sentence := range strings.SplitAfter(text, ". ") {
		start, vector := int64(strings.Index(text, sentence)), []float32{}
		for _, vowel := range "aeiou" {
			vector = append(vector, float32(strings.Count(sentence, string(vowel))))
		}
		cut.Segments = append(cut.Segments, &repov2.Segment{SegmentId: fmt.Sprint(i), Start: start, End: start + int64(len(sentence)), Text: sentence})
		set.Embeddings = append(set.Embeddings, &repov2.Embedding{SegmentId: fmt.Sprint(i), Vector: vector})
	}
	set.SegmentationDigest = client.SegmentationDigest(cut)
	l.save(&repov2.NodeAddress{AccountId: research, GraphId: "indexing", GraphAddressId: "embedder", DocId: id},
		&repov2.Document{SearchMetadata: &repov2.SearchMetadata{Title: title, Body: text, Segmentations: []*repov2.Segmentation{cut}, EmbeddingSets: []*repov2.EmbeddingSet{set}}},
		&repov2.PartSelector{Part: document.Chunks, SegmentationId: "sentences"},
		&repov2.PartSelector{Part: document.Embeddings, SegmentationId: "sentences", EmbeddingSetId: "vowels"})
}
