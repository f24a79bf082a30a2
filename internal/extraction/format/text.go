package format

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/gabriel-vasile/mimetype"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

func (w *Windows) text() *archivev1.Evidence {
	head, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), w.Head) // a character may be cut at its end
	cut, trimmed := w.Size > int64(len(w.Head)), bytes.TrimSpace(head)
	found := mimetype.Detect(head)
	var evidence *archivev1.Evidence
	switch format := containsAny(found, SVG, HTML, XML, RTF, Mail); {
	case bytes.HasPrefix(trimmed, []byte("{")), bytes.HasPrefix(trimmed, []byte("[")):
		evidence = jsonText(trimmed, cut)
	case format == Mail:
		evidence = newEvidence(Mail, "its headers", loose...)
	case listParentTypes(found, "application/xhtml+xml"):
		evidence = newEvidence(HTML, "its markup", XML)
	case format == RTF:
		evidence = newEvidence(RTF, "its signature")
	case format != Unknown:
		evidence = newEvidence(format, "its markup", Markdown, HTML, XML, SVG)
	case bytes.HasPrefix(trimmed, []byte("<")):
		evidence = newEvidence(Text, "it is text", append(loose, XML, SVG)...)
	default:
		evidence = delimitedText(head, cut)
	}
	if bytes.HasPrefix(trimmed, []byte(`{\rtf`)) {
		evidence = newEvidence(RTF, "its signature")
	}
	evidence.Possible = slices.Compact(slices.Sorted(slices.Values(append([]Format{Text}, evidence.GetPossible()...))))
	return evidence
}

func jsonText(text []byte, cut bool) *archivev1.Evidence {
	decoder, values := json.NewDecoder(bytes.NewReader(text)), 0
	var err error
	for ; err == nil; values++ {
		err = decoder.Decode(new(json.RawMessage))
	}
	if !cut || !errors.Is(err, io.ErrUnexpectedEOF) {
		values--
	}
	switch first, _, _ := bytes.Cut(text, []byte("\n")); {
	case !errors.Is(err, io.EOF) && (!cut || !errors.Is(err, io.ErrUnexpectedEOF)):
		return newEvidence(Text, "it begins as JSON does, and is not valid as that", append(loose, JSON, NDJSON)...)
	case values > 1 && json.Valid(first):
		return newEvidence(NDJSON, "each line is a JSON value")
	}
	return newEvidence(JSON, "it is JSON", NDJSON, YAML)
}

func delimitedText(head []byte, cut bool) *archivev1.Evidence {
	switch delimiter, regular := Delimiter(head, cut); {
	case !regular:
		return newEvidence(Text, "it is text", append(loose, NDJSON)...)
	case delimiter == '\t':
		return newEvidence(TSV, "its lines have equal numbers of tabs", loose...)
	}
	return newEvidence(CSV, "its lines have equal numbers of fields", loose...)
}

// Delimiter returns the separator that gives most of a text's first lines one number of fields, or 0 if there is none.
// Regular is whether it does so for all of them. A comma may be decimal, so another that does as well comes first.
func Delimiter(head []byte, cut bool) (best rune, regular bool) {
	const lines = 200
	if end := bytes.LastIndexByte(head, '\n'); cut && end > 0 {
		head = head[:end]
	}
	most := 0
	for _, delimiter := range "\t;,|" {
		if !bytes.ContainsRune(head, delimiter) {
			continue
		}
		reader := csv.NewReader(bytes.NewReader(head))
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = delimiter, -1, true, delimiter != '\t'
		widths, records, named := map[int]int{}, 0, false
		for record, err := reader.Read(); err == nil && records < lines; record, err = reader.Read() {
			named = named || (records == 0 && record[len(record)-1] != "")
			if len(record) > 1 || (record[0] != "" && record[0][0] != '#') {
				widths[len(record)]++
				records++
			}
		}
		for width, count := range widths {
			// A separator that most lines lack is only a part of some values.
			if width > 1 && count > most && count >= widths[1] {
				best, most, regular = delimiter, count, count == records && records > 1 && named
			}
		}
	}
	return best, regular
}
