// Package pdf reads PDF files with PDFium, which runs as WebAssembly and reaches no file.
package pdf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	failures "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// engine takes seconds to compile, so it is kept in the user's cache folder if there is one.
var engine = sync.OnceValues(func() (pdfium.Pool, error) {
	config := wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling)
	start := func(config wazero.RuntimeConfig) (pdfium.Pool, error) {
		return webassembly.Init(webassembly.Config{MaxTotal: 1, RuntimeConfig: config, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard})
	}
	if directory, err := os.UserCacheDir(); err == nil {
		if cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(directory, "docket")); err == nil {
			if pool, err := start(config.WithCompilationCache(cache)); err == nil {
				return pool, nil
			}
		}
	}
	return start(config)
})

// file is an open PDF, in an instance of PDFium that no other has used.
type file struct {
	pdfium.Pdfium
	document references.FPDF_DOCUMENT
	pages    int
}

func withFile(s *sandbox.Session, use func(*file) error) error {
	pool, err := engine()
	if err != nil {
		return fmt.Errorf("PDFium does not start: %w", err)
	}
	f := &file{}
	if f.Pdfium, err = pool.GetInstance(time.Minute); err != nil {
		return fmt.Errorf("PDFium does not start: %w", err)
	}
	defer f.Close()
	opened, err := f.OpenDocument(&requests.OpenDocument{FileReader: s.Open(), FileReaderSize: s.Size})
	if errors.Is(err, failures.ErrPassword) || errors.Is(err, failures.ErrSecurity) {
		return source.ErrEncrypted
	} else if err != nil {
		return fmt.Errorf("the file is damaged or cut short: PDFium says %w", err)
	}
	f.document = opened.Document
	count, err := f.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: f.document})
	if err != nil {
		return err
	}
	f.pages = count.PageCount
	return use(f)
}

func (f *file) page(index int) requests.Page {
	return requests.Page{ByIndex: &requests.PageByIndex{Document: f.document, Index: index}}
}

// PDFium ends lines as Windows does, and marks a word that a line's end has split.
var tidy = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x02", "", "\ufffe", "", "\x00", "")

// text returns a page's text layer. A page that has none is scanned if it shows anything.
func (f *file) text(index int) (text string, scanned bool, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("page %d is damaged: PDFium says %w", index+1, err)
		}
	}()
	layer, err := f.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: f.page(index)})
	if err != nil {
		return "", false, err
	}
	defer f.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: layer.TextPage}) //nolint:errcheck // the instance ends with the file
	count, err := f.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: layer.TextPage})
	if err != nil {
		return "", false, err
	}
	if count.Count > 0 {
		got, err := f.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: layer.TextPage, Count: count.Count})
		if err != nil {
			return "", false, err
		}
		if text = strings.TrimSpace(tidy.Replace(strings.ToValidUTF8(got.Text, "\uFFFD"))); text != "" {
			return text, false, nil
		}
	}
	objects, err := f.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: f.page(index)})
	return "", err == nil && objects.Count > 0, err
}
