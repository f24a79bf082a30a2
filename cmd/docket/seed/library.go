package seed

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const shelf = "records"

// isShelf reports whether a call number is that of the corpus's archive itself, whose operation id the store chooses.
func isShelf(at *repov2.NodeAddress) bool {
	return document.IsDefinition(at) && at.GetAccountId() == library && at.GetDocId() == shelf
}

// fillLibrary makes an archive with an entry in each state of classification, and bridges it.
func fillLibrary(l *loader) {
	l.note(l.Archives.CreateArchive(l.ctx, &archivev1.CreateArchiveRequest{Archive: &archivev1.Archive{
		AccountId: library, Name: shelf, Description: "Handbooks, tables and pictures of the north depot", AccessRules: usualRules,
	}}))
	put := func(name string, content []byte, declared archivev1.Format) {
		write := &archivev1.EntryWrite{Address: client.Entry(library, shelf, name)}
		write.OperationId, _ = l.next(client.Intake(library, shelf, name))
		if declared != 0 {
			write.Declared = &archivev1.FormatFact{Format: declared}
		}
		if l.err == nil {
			l.note(l.PutEntry(l.ctx, &archivev1.PutEntryRequest{
				Write: write, Renditions: []*archivev1.RenditionContent{{Rendition: &archivev1.RenditionWrite{Filename: name}, Data: content}},
			}))
		}
	}
	draft, _, _ := bytes.Cut(l.read("files/handbook.md"), []byte("## Dispatch"))
	put("handbook.md", draft, 0)
	for _, name := range []string{"handbook.md", "agreement.md", "notice.html", "badge.svg", "readings.ndjson"} {
		put(name, l.read("files/"+name), 0)
	}
	put("floor-plan.png", l.read("files/floor-plan.png"), archivev1.Format_FORMAT_IMAGE)
	put("stock.csv", l.read("files/stock.csv"), archivev1.Format_FORMAT_CSV)
	put("bays.csv", []byte("bay\nA1\nA2\nB1\n"), archivev1.Format_FORMAT_CSV)
	put("minutes.pdf", []byte("These minutes were saved as plain text under the wrong name.\n"), archivev1.Format_FORMAT_PDF)
	put("scanner.dump", bytes.Repeat([]byte{0, 1, 2, 0xfe, 0x9c, 3, 0, 0x81}, 512), 0)

	var bundle bytes.Buffer
	packer := tar.NewWriter(&bundle)
	files, err := fs.Sub(corpus, "corpus/files")
	l.note(nil, errors.Join(err, packer.AddFS(files), packer.Close()))
	put("backup.tar", bundle.Bytes(), archivev1.Format_FORMAT_TAR)

	job, err := l.StartArchiveJob(l.ctx, &docketv1.StartArchiveJobRequest{
		AccountId: library, OperationId: mark + "bridge", Archive: shelf, Kind: docketv1.JobKind_JOB_KIND_BRIDGE,
	})
	if l.note(nil, err); l.err == nil {
		l.note(l.AwaitJob(l.ctx, job, nil))
	}
}
