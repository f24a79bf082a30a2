package format

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

func newEvidence(format Format, basis string, possible ...Format) *archivev1.Evidence {
	return &archivev1.Evidence{Format: format, MediaType: known[format].mediaType, Basis: basis, Possible: possible}
}

var (
	packaged = []Format{Zip, DOCX, XLSX, PPTX, ODT, ODS, ODP, EPUB}
	// loose formats have no signature, and so may be any text.
	loose = []Format{Text, Markdown, CSV, TSV, YAML, HTML, Mail}
)

func listParentTypes(found *mimetype.MIME, mediaType string) bool {
	for ; found != nil; found = found.Parent() {
		if found.Is(mediaType) {
			return true
		}
	}
	return false
}

func stripParameters(found *mimetype.MIME) string {
	mediaType, _, _ := strings.Cut(found.String(), ";")
	return mediaType
}

// containsAny returns the first of some formats that a detected type is a kind of.
func containsAny(found *mimetype.MIME, formats ...Format) Format {
	if at := slices.IndexFunc(formats, func(f Format) bool { return listParentTypes(found, known[f].mediaType) }); at >= 0 {
		return formats[at]
	}
	return Unknown
}

// Examine returns what a file's windows show.
func (w *Windows) Examine() *archivev1.Evidence {
	switch found := mimetype.Detect(w.Head); {
	case w.Size == 0:
		return newEvidence(Unknown, "it is empty", append(loose, NDJSON)...)
	case bytes.HasPrefix(w.Head, []byte("Obj\x01")):
		return newEvidence(Avro, "its signature")
	case listParentTypes(found, "text/plain"):
		return w.text()
	case listParentTypes(found, known[Zip].mediaType):
		return w.zip(found)
	case listParentTypes(found, known[Gzip].mediaType):
		return w.gzip()
	case listParentTypes(found, known[LegacyOffice].mediaType) && w.has("E\x00n\x00c\x00r\x00y\x00p\x00t\x00e\x00d\x00P\x00a\x00c\x00k\x00a\x00g\x00e"):
		return newEvidence(LegacyOffice, "it is an encrypted Office file", DOCX, XLSX, PPTX)
	case found.Parent() == nil:
		return newEvidence(Unknown, "it is not text, and has no known signature", Image)
	default:
		return w.signed(found)
	}
}

func (w *Windows) has(text string) bool {
	return bytes.Contains(w.Head, []byte(text)) || bytes.Contains(w.tail(), []byte(text))
}

func (w *Windows) signed(found *mimetype.MIME) *archivev1.Evidence {
	evidence := newEvidence(containsAny(found, PDF, Tar, Parquet, LegacyOffice), "its signature")
	switch evidence.MediaType = stripParameters(found); {
	case evidence.GetFormat() != Unknown:
	case strings.HasPrefix(found.String(), "image/"):
		evidence.Format = Image
	default:
		evidence.Format = Other
	}
	// A text may begin with the few letters that some signatures are.
	if evidence.GetFormat() != PDF && !bytes.ContainsFunc(w.Head, func(r rune) bool { return r < '\t' }) {
		evidence.Possible = loose
	}
	return evidence
}

func (w *Windows) gzip() *archivev1.Evidence {
	inflated, err := gzip.NewReader(bytes.NewReader(w.Head))
	if err == nil {
		_, err = tar.NewReader(io.LimitReader(inflated, 1<<20)).Next()
	}
	if err == nil {
		return newEvidence(TarGzip, "it inflates to a tar header")
	}
	return newEvidence(Gzip, "its signature; it does not inflate to a tar header")
}

// zip goes by the container's own directory, since any member may come first.
func (w *Windows) zip(found *mimetype.MIME) *archivev1.Evidence {
	directory, err := zip.NewReader(w, w.Size)
	if directory == nil || (err != nil && len(directory.File) == 0) {
		format := containsAny(found, append(packaged[1:len(packaged):len(packaged)], Zip)...)
		if bytes.Contains(w.tail(), []byte("PK\x05\x06")) && format == Zip && !w.has("[Content_Types].xml") && !w.has("META-INF/") {
			return newEvidence(Zip, "its directory is larger than the window, and shows no document")
		}
		return newEvidence(format, "its first members, since its directory is missing or larger than the window", packaged...)
	}
	members := map[string]*zip.File{}
	for _, member := range directory.File {
		members[member.Name] = member
	}
	under := func(prefix string) bool {
		return members["[Content_Types].xml"] != nil &&
			slices.ContainsFunc(directory.File, func(member *zip.File) bool { return strings.HasPrefix(member.Name, prefix) })
	}
	const basis = "its zip directory"
	switch stated := statedType(members["mimetype"]); {
	case under("word/document"):
		return newEvidence(DOCX, basis)
	case under("xl/workbook") && members["xl/workbook.bin"] == nil:
		return newEvidence(XLSX, basis)
	case under("ppt/presentation"):
		return newEvidence(PPTX, basis)
	case members["META-INF/container.xml"] != nil && members["mimetype"] != nil:
		return newEvidence(EPUB, basis)
	case members["content.xml"] == nil || members["META-INF/manifest.xml"] == nil:
	case stated == "":
		return newEvidence(Zip, "its zip directory is that of an OpenDocument file of some kind", ODT, ODS, ODP)
	default:
		for _, format := range []Format{ODT, ODS, ODP} {
			if strings.HasPrefix(stated, known[format].mediaType) {
				return newEvidence(format, basis)
			}
		}
	}
	return newEvidence(Zip, basis)
}

// statedType returns the text of a package's member "mimetype", if a window has it.
func statedType(member *zip.File) string {
	if member == nil {
		return ""
	}
	content, err := member.Open()
	if err != nil {
		return ""
	}
	defer content.Close()
	text, _ := io.ReadAll(io.LimitReader(content, 100)) // a part of it matches nothing
	return string(text)
}
