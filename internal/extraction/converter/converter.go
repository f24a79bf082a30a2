// Package converter is what runs inside a bridge's process. It and the packages under it are the only code that parses stored files.
package converter

import (
	"fmt"

	"github.com/docket/docket/internal/extraction/converter/members"
	"github.com/docket/docket/internal/extraction/converter/ocr"
	"github.com/docket/docket/internal/extraction/converter/pdf"
	"github.com/docket/docket/internal/extraction/converter/prose"
	"github.com/docket/docket/internal/extraction/converter/table"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/extraction/sandbox"
)

var converters = map[format.Format]func(*sandbox.Session) error{
	format.Zip: members.Zip, format.Tar: members.Tar, format.TarGzip: members.Tar,
	format.Parquet: table.Parquet, format.Avro: table.Avro,
	format.CSV: table.Delimited, format.TSV: table.Delimited, format.NDJSON: table.NDJSON, format.XLSX: table.XLSX, format.ODS: table.ODS,
	format.DOCX: prose.DOCX, format.PPTX: prose.PPTX, format.ODT: prose.OpenDocument, format.ODP: prose.OpenDocument, format.EPUB: prose.EPUB,
	format.HTML: prose.HTML, format.Markdown: prose.Markdown, format.Text: prose.Plain, format.PDF: pdf.Text, format.Image: ocr.Image,
}

// Convert does one task. An error says what is wrong with the file.
func Convert(s *sandbox.Session) error {
	convert := converters[s.Format]
	if s.Format == format.PDF && s.Bridge == sandbox.OCRText {
		convert = pdf.Recognize
	}
	if convert == nil {
		return fmt.Errorf("%s has no bridge", format.Name(s.Format))
	}
	return convert(s)
}
