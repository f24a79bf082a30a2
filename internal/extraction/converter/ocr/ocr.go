// Package ocr reads the text in pictures with Tesseract.
package ocr

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // each of these is a kind that Tesseract reads
	_ "image/jpeg"
	_ "image/png"
	"io"
	"os/exec"
	"strings"

	_ "golang.org/x/image/bmp" // as above
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"

	"github.com/docket/docket/internal/extraction/sandbox"
)

// MaxPixels is the most that one picture may have.
const MaxPixels = 100_000_000

const program = "tesseract"

// Check reports whether Tesseract is installed.
func Check() error {
	if _, err := exec.LookPath(program); err != nil {
		return sandbox.NewMissingToolError("Tesseract is not installed on the worker")
	}
	return nil
}

// Read returns the text of a picture. That must be one, since Tesseract takes any other input for a list of files and URLs to read.
func Read(s *sandbox.Session, picture io.Reader) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.Command(program, "stdin", "stdout", "-l", s.OCRLanguages, "-c", "page_separator=")
	cmd.Stdin, cmd.Stderr = picture, &complaints
	text, err := cmd.Output()
	switch said := strings.Join(strings.Fields(complaints.String()), " "); {
	case strings.Contains(said, "Failed loading language"):
		return nil, sandbox.NewMissingToolError("Tesseract lacks a language of %q (DOCKET_OCR_LANGUAGES)", s.OCRLanguages)
	case err != nil && sandbox.OutOfMemory(complaints.Bytes()):
		return nil, errors.New("the picture needs more memory than DOCKET_BRIDGE_MEMORY_BYTES")
	case err != nil:
		return nil, fmt.Errorf("the picture cannot be read (%w): %s", err, said)
	}
	return bytes.ToValidUTF8(bytes.TrimSpace(text), []byte("\uFFFD")), nil
}

// Image is the bridge of a picture.
func Image(s *sandbox.Session) error {
	switch size, _, err := image.DecodeConfig(s.Open()); {
	case errors.Is(err, image.ErrFormat):
		return errors.New("only PNG, JPEG, GIF, TIFF, BMP and WebP pictures can be read")
	case err != nil:
		return fmt.Errorf("the picture is damaged: %w", err)
	case size.Width*size.Height > MaxPixels:
		return fmt.Errorf("the picture has %d by %d pixels, and may have %d in all", size.Width, size.Height, MaxPixels)
	}
	if err := Check(); err != nil {
		return err
	}
	text, err := Read(s, s.Open())
	if out := s.BeginText(sandbox.OCRText); len(text) > 0 {
		_, err = fmt.Fprintf(out, "%s\n", text)
	}
	return err
}
