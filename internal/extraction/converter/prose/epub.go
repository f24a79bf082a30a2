package prose

import (
	"errors"
	"io"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// EPUB reads a book's pages in the order of its spine.
func EPUB(s *sandbox.Session) error {
	p, err := source.OpenPackage(s)
	if err != nil {
		return err
	}
	var container struct {
		Roots []struct {
			Path string `xml:"full-path,attr"`
		} `xml:"rootfiles>rootfile"`
	}
	if err := p.Decode("META-INF/container.xml", &container); err != nil || len(container.Roots) == 0 {
		return errors.Join(err, errors.New("the book names no contents"))
	}
	var book struct {
		Title string `xml:"metadata>title"`
		Items []struct {
			ID   string `xml:"id,attr"`
			Link string `xml:"href,attr"`
		} `xml:"manifest>item"`
		Spine []struct {
			Item string `xml:"idref,attr"`
		} `xml:"spine>itemref"`
	}
	root, members := container.Roots[0].Path, map[string]string{}
	if err := p.Decode(root, &book); err != nil {
		return err
	}
	for _, item := range book.Items {
		members[item.ID] = source.Resolve(root, item.Link)
	}
	locked, err := encrypted(p)
	if err != nil {
		return err
	}
	return Write(s, func(w *Writer) error {
		w.SetTitle(book.Title)
		for _, page := range book.Spine {
			if locked[members[page.Item]] {
				return errors.New("the book is encrypted, by its publisher's copy protection")
			}
			if err := p.Member(members[page.Item], func(in io.Reader) error { return w.page(in, "") }); err != nil {
				return err
			}
		}
		return nil
	})
}

// encrypted returns the members that cannot be read. In most books those are only fonts.
func encrypted(p *source.Package) (locked map[string]bool, err error) {
	const name = "META-INF/encryption.xml"
	var listed struct {
		References []struct {
			URI string `xml:",attr"`
		} `xml:"EncryptedData>CipherData>CipherReference"`
	}
	if locked = map[string]bool{}; p.Has(name) != nil {
		err = p.Decode(name, &listed)
	}
	for _, reference := range listed.References {
		locked[source.Resolve("", reference.URI)] = true
	}
	return locked, err
}
