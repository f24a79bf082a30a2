// Package format says what a file is, from the two ends of its bytes, its name and what someone has claimed.
package format

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// Format is the contract's.
type Format = archivev1.Format

// The formats, by shorter names.
const (
	Unknown      = archivev1.Format_FORMAT_UNSPECIFIED
	Zip          = archivev1.Format_FORMAT_ZIP
	Tar          = archivev1.Format_FORMAT_TAR
	TarGzip      = archivev1.Format_FORMAT_TAR_GZIP
	Gzip         = archivev1.Format_FORMAT_GZIP
	Parquet      = archivev1.Format_FORMAT_PARQUET
	Avro         = archivev1.Format_FORMAT_AVRO
	CSV          = archivev1.Format_FORMAT_CSV
	TSV          = archivev1.Format_FORMAT_TSV
	NDJSON       = archivev1.Format_FORMAT_NDJSON
	XLSX         = archivev1.Format_FORMAT_XLSX
	ODS          = archivev1.Format_FORMAT_ODS
	PDF          = archivev1.Format_FORMAT_PDF
	DOCX         = archivev1.Format_FORMAT_DOCX
	ODT          = archivev1.Format_FORMAT_ODT
	PPTX         = archivev1.Format_FORMAT_PPTX
	ODP          = archivev1.Format_FORMAT_ODP
	EPUB         = archivev1.Format_FORMAT_EPUB
	HTML         = archivev1.Format_FORMAT_HTML
	Markdown     = archivev1.Format_FORMAT_MARKDOWN
	Text         = archivev1.Format_FORMAT_TEXT
	Image        = archivev1.Format_FORMAT_IMAGE
	SVG          = archivev1.Format_FORMAT_SVG
	JSON         = archivev1.Format_FORMAT_JSON
	XML          = archivev1.Format_FORMAT_XML
	YAML         = archivev1.Format_FORMAT_YAML
	RTF          = archivev1.Format_FORMAT_RTF
	Mail         = archivev1.Format_FORMAT_MAIL
	LegacyOffice = archivev1.Format_FORMAT_LEGACY_OFFICE
	Other        = archivev1.Format_FORMAT_OTHER
)

const (
	openXML      = "application/vnd.openxmlformats-officedocument."
	openDocument = "application/vnd.oasis.opendocument."
)

var known = map[Format]struct {
	mediaType, extensions string
	// within is the wider format that every such file has too.
	within Format
}{
	Zip:          {"application/zip", "zip", Unknown},
	Tar:          {"application/x-tar", "tar", Unknown},
	TarGzip:      {"application/gzip", "tgz tar.gz", Gzip},
	Gzip:         {"application/gzip", "gz", Unknown},
	Parquet:      {"application/vnd.apache.parquet", "parquet", Unknown},
	Avro:         {"application/avro", "avro", Unknown},
	CSV:          {"text/csv", "csv", Text},
	TSV:          {"text/tab-separated-values", "tsv tab", Text},
	NDJSON:       {"application/x-ndjson", "ndjson jsonl", Text},
	XLSX:         {openXML + "spreadsheetml.sheet", "xlsx xlsm xltx", Zip},
	ODS:          {openDocument + "spreadsheet", "ods ots", Zip},
	PDF:          {"application/pdf", "pdf", Unknown},
	DOCX:         {openXML + "wordprocessingml.document", "docx docm dotx", Zip},
	ODT:          {openDocument + "text", "odt ott", Zip},
	PPTX:         {openXML + "presentationml.presentation", "pptx pptm ppsx potx", Zip},
	ODP:          {openDocument + "presentation", "odp otp", Zip},
	EPUB:         {"application/epub+zip", "epub", Zip},
	HTML:         {"text/html", "html htm xhtml", Text},
	Markdown:     {"text/markdown", "md markdown", Text},
	Text:         {"text/plain", "txt text log", Unknown},
	Image:        {"", "png jpg jpeg gif tif tiff bmp webp", Unknown},
	SVG:          {"image/svg+xml", "svg", Text},
	JSON:         {"application/json", "json", Text},
	XML:          {"text/xml", "xml", Text},
	YAML:         {"application/yaml", "yaml yml", Text},
	RTF:          {"text/rtf", "rtf", Text},
	Mail:         {"message/rfc822", "eml", Text},
	LegacyOffice: {"application/x-ole-storage", "doc xls ppt", Unknown},
}

// Name returns a format as people type it, such as "csv" or "tar-gzip".
func Name(f Format) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(f.String(), "FORMAT_")), "_", "-")
}

// Parse returns the format of a name or an extension, or Unknown.
func Parse(name string) Format {
	return cmp.Or(Format(archivev1.Format_value["FORMAT_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))]), FromFilename("."+name))
}

// FromFilename returns the format that a file's extension names, or Unknown.
func FromFilename(filename string) Format {
	filename = strings.ToLower(filename)
	extension := strings.TrimPrefix(path.Ext(filename), ".")
	if strings.HasSuffix(filename, ".tar.gz") {
		extension = "tar.gz"
	}
	return byExtension[extension]
}

var byExtension = func() map[string]Format {
	formats := map[string]Format{}
	for format, about := range known {
		for extension := range strings.FieldsSeq(about.extensions) {
			formats[extension] = format
		}
	}
	return formats
}()

func isText(f Format) bool { return f == Text || known[f].within == Text }

func isDelimited(f Format) bool { return f == CSV || f == TSV }

// CheckClaim returns why a file of this name may not make a claim, or nil.
func CheckClaim(claim *archivev1.FormatFact, filename string) error {
	claimed, named := claim.GetFormat(), FromFilename(filename)
	related := named == Unknown || named == claimed || known[named].within == claimed || known[claimed].within == named || (isText(named) && isText(claimed))
	_, unknownCharset := htmlindex.Get(cmp.Or(claim.GetCharset(), "utf-8"))
	switch {
	case claim == nil:
		return nil
	case !related:
		return fmt.Errorf("format: the name %q says %s, so the file cannot be declared %s", filename, Name(named), Name(claimed))
	case claim.GetDelimiter() != "" && !isDelimited(claimed):
		return fmt.Errorf("delimiter: %s has none", Name(claimed))
	case claim.Header != nil && !slices.Contains([]Format{CSV, TSV, XLSX, ODS}, claimed):
		return fmt.Errorf("header: %s has none", Name(claimed))
	case claim.GetCharset() != "" && !isText(claimed):
		return fmt.Errorf("charset: %s is not text", Name(claimed))
	case unknownCharset != nil:
		return fmt.Errorf("charset: %q is not one like windows-1252 or shift_jis", claim.GetCharset())
	}
	return nil
}

// Classify weighs what the bytes show against any claim. A name only chooses among the formats that they allow.
func Classify(evidence *archivev1.Evidence, claim *archivev1.FormatFact, filename string) *archivev1.Classification {
	c := &archivev1.Classification{Evidence: evidence, Declared: claim}
	found, claimed, named := evidence.GetFormat(), claim.GetFormat(), FromFilename(filename)
	allowed := func(f Format) bool { return slices.Contains(evidence.GetPossible(), f) }
	switch {
	case claim == nil && found == Unknown:
		c.State = archivev1.ClassificationState_CLASSIFICATION_STATE_UNCLASSIFIED
	case claim == nil && allowed(named):
		c.State, c.Format = archivev1.ClassificationState_CLASSIFICATION_STATE_IDENTIFIED, named
	case claim == nil:
		c.State, c.Format = archivev1.ClassificationState_CLASSIFICATION_STATE_IDENTIFIED, found
	case claimed == found, claimed == known[found].within, isDelimited(claimed) && isDelimited(found):
		c.State, c.Format = archivev1.ClassificationState_CLASSIFICATION_STATE_VERIFIED, claimed
	case allowed(claimed):
		c.State, c.Format = archivev1.ClassificationState_CLASSIFICATION_STATE_DECLARED, claimed
	default:
		c.State = archivev1.ClassificationState_CLASSIFICATION_STATE_CONFLICTED
	}
	if c.MediaType = known[c.GetFormat()].mediaType; c.GetFormat() == found || c.GetFormat() == Unknown {
		c.MediaType = evidence.GetMediaType()
	}
	return c
}
