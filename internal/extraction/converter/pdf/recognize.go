package pdf

import (
	"bufio"
	"bytes"
	"fmt"
	"image/png"
	"math"

	"github.com/klippa-app/go-pdfium/requests"

	"github.com/docket/docket/internal/extraction/converter/ocr"
	"github.com/docket/docket/internal/extraction/sandbox"
)

const (
	dotsPerInch, pointsPerInch = 300, 72
	// A poster is drawn more coarsely, to keep within this.
	maxPagePixels = 30_000_000
)

// Recognize reads the pages that have no text layer. It makes nothing if there are none.
func Recognize(s *sandbox.Session) error {
	return withFile(s, func(f *file) error {
		var out *bufio.Writer
		for index := range f.pages {
			s.AtPage(index+1, f.pages)
			_, scanned, err := f.text(index)
			if err != nil {
				return err
			}
			if !scanned {
				continue
			}
			text, err := f.recognize(s, index)
			if err != nil {
				return fmt.Errorf("page %d: %w", index+1, err)
			}
			if out == nil {
				out = s.BeginText(sandbox.OCRText)
			}
			if _, err := fmt.Fprintf(out, "[Page %d]\n%s\n\n", index+1, text); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *file) recognize(s *sandbox.Session, index int) ([]byte, error) {
	if err := ocr.Check(); err != nil {
		return nil, err
	}
	size, err := f.GetPageSize(&requests.GetPageSize{Page: f.page(index)})
	if err != nil {
		return nil, err
	}
	dpi := max(1, min(dotsPerInch, pointsPerInch*math.Sqrt(maxPagePixels/(size.Width*size.Height))))
	drawn, err := f.RenderPageInDPI(&requests.RenderPageInDPI{Page: f.page(index), DPI: int(dpi), ImageFormat: requests.RenderImageFormatGrayscale})
	if err != nil {
		return nil, err
	}
	defer drawn.Cleanup()
	var picture bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&picture, drawn.Result.RenderedImage); err != nil {
		return nil, err
	}
	return ocr.Read(s, &picture)
}
