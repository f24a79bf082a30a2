package source

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"
	"golang.org/x/net/html/charset"

	"github.com/docket/docket/internal/extraction/sandbox"
)

// ErrEncrypted is the failure of a file that takes a password.
var ErrEncrypted = errors.New("the file is encrypted; store a copy without its password")

// Package is a zip.
type Package struct {
	*zip.Reader
	session *sandbox.Session
	// byName is in lower case, since links within a package are often in another.
	byName map[string]*zip.File
}

// OpenPackage reads a zip's directory.
func OpenPackage(s *sandbox.Session) (*Package, error) {
	var magic [4]byte
	if _, _ = s.ReadAt(magic[:], 0); string(magic[:]) == "\xd0\xcf\x11\xe0" {
		return nil, ErrEncrypted // Office wraps such a package in its older container
	}
	reader, err := zip.NewReader(s, s.Size)
	if reader == nil || (err != nil && !errors.Is(err, zip.ErrInsecurePath)) {
		return nil, fmt.Errorf("the file is damaged or cut short: %w", err)
	}
	// One member is open at a time, so they can share the window.
	inflater, buffer := flate.NewReader(nil), bufio.NewReaderSize(nil, 32<<10)
	reader.RegisterDecompressor(zip.Deflate, func(r io.Reader) io.ReadCloser {
		buffer.Reset(r)
		_ = inflater.(flate.Resetter).Reset(buffer, nil) // it cannot fail
		return inflater
	})
	return &Package{Reader: reader, session: s}, nil
}

// Has returns a member, or nil.
func (p *Package) Has(name string) *zip.File {
	if p.byName == nil {
		p.byName = map[string]*zip.File{}
		for _, member := range p.File {
			p.byName[strings.ToLower(strings.ReplaceAll(member.Name, `\`, "/"))] = member
		}
	}
	return p.byName[strings.ToLower(name)]
}

// Read lends the bytes of a member, and then checks them to their end.
func (p *Package) Read(member *zip.File, use func(io.Reader) error) error {
	if member.Flags&1 != 0 {
		return ErrEncrypted
	}
	content, err := member.Open()
	if err == nil {
		defer content.Close()
		counted := p.session.Inflated(content)
		if err = use(counted); err == nil {
			_, err = io.Copy(io.Discard, counted)
		}
	}
	if err != nil {
		return fmt.Errorf("the member %q: %w", member.Name, err)
	}
	return nil
}

// Member is Read for a member that there must be.
func (p *Package) Member(name string, use func(io.Reader) error) error {
	if p.Has(name) == nil {
		return fmt.Errorf("the file is damaged: it lacks the member %q", name)
	}
	return p.Read(p.Has(name), use)
}

func decoder(in io.Reader) *xml.Decoder {
	d := xml.NewDecoder(bufio.NewReaderSize(Text(in, ""), 32<<10))
	d.CharsetReader = func(label string, in io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return in, nil // its byte order mark has said so
		}
		return charset.NewReaderLabel(label, in)
	}
	return d
}

// Decode reads a small member of XML.
func (p *Package) Decode(name string, into any) error {
	return p.Member(name, func(in io.Reader) error { return decoder(in).Decode(into) })
}

// Visitor gets the elements and the text of some XML, by their local names.
type Visitor struct {
	// Start reports whether to go into an element. If not, there is no End for it.
	Start func(xml.StartElement) bool
	End   func(name string) error
	Text  func([]byte)
}

// Walk streams a member of XML.
func (p *Package) Walk(name string, v Visitor) error {
	return p.Member(name, func(in io.Reader) error {
		for d := decoder(in); ; {
			token, err := d.Token()
			switch t := token.(type) {
			case xml.StartElement:
				if !v.Start(t) {
					err = d.Skip()
				}
			case xml.EndElement:
				err = v.End(t.Name.Local)
			case xml.CharData:
				v.Text(t)
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

// Attr returns an attribute by its local name.
func Attr(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}

// Resolve returns the member that a link in another leads to.
func Resolve(from, link string) string {
	link, _, _ = strings.Cut(link, "#")
	unescaped, _ := url.PathUnescape(link)
	if link = cmp.Or(unescaped, link); strings.HasPrefix(link, "/") {
		return path.Clean(link[1:])
	}
	return path.Join(path.Dir(from), link)
}

// Relations returns the members that a part of an Office file refers to, by the relation's id and by the last word of its type. The package itself is "".
func (p *Package) Relations(part string) (map[string]string, error) {
	directory, file := path.Split(part)
	var listed struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		}
	}
	found, name := map[string]string{}, directory+"_rels/"+file+".rels"
	if p.Has(name) == nil && part != "" {
		return found, nil
	}
	err := p.Decode(name, &listed)
	for _, r := range listed.Relationship {
		found[r.ID], found[path.Base(r.Type)] = Resolve(part, r.Target), Resolve(part, r.Target)
	}
	return found, err
}

// OpenOffice opens an Office file, and returns its main part with that one's relations.
func OpenOffice(s *sandbox.Session) (p *Package, main string, related map[string]string, err error) {
	if p, err = OpenPackage(s); err == nil {
		related, err = p.Relations("")
	}
	if main = related["officeDocument"]; err == nil {
		related, err = p.Relations(main)
	}
	return p, main, related, err
}

// OpenDocument opens an OpenDocument file, whose main part is Content.
func OpenDocument(s *sandbox.Session) (*Package, error) {
	p, err := OpenPackage(s)
	if err != nil {
		return nil, err
	}
	var manifest struct {
		Keys []struct{} `xml:"file-entry>encryption-data"`
	}
	if err = p.Decode("META-INF/manifest.xml", &manifest); len(manifest.Keys) > 0 {
		err = ErrEncrypted
	}
	return p, err
}

// Content is the main part of an OpenDocument file.
const Content = "content.xml"

// Blank returns the white space that an element of OpenDocument text stands for.
func Blank(element xml.StartElement) string {
	const most = 1000
	switch element.Name.Local {
	case "s":
		count, _ := strconv.Atoi(Attr(element, "c"))
		return strings.Repeat(" ", min(max(count, 1), most))
	case "tab":
		return "\t"
	case "line-break":
		return "\n"
	}
	return ""
}
