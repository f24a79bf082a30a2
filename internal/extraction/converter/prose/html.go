package prose

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"

	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	renderer "github.com/yuin/goldmark/v2/renderer/html"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// Plain is the bridge of plain text, which has no headings.
func Plain(s *sandbox.Session) error {
	return Write(s, func(w *Writer) error { return w.Copy(source.Text(s.Open(), source.Charset(s))) })
}

var frontMatter = regexp.MustCompile(`\A---[ \t]*\n[\w-]+:(?s:.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\z)`)

// Markdown goes by way of HTML, which it may hold.
func Markdown(s *sandbox.Session) error {
	text, err := io.ReadAll(source.Text(s.Open(), source.Charset(s)))
	if err != nil {
		return err
	}
	text = text[len(frontMatter.Find(text)):]
	tree := parser.New(parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser())).Parse(text)
	toHTML := renderer.New(renderer.WithUnsafe(), renderer.WithExtensions(extension.NewTableHTMLRenderer(), extension.NewStrikethroughHTMLRenderer()))
	var page bytes.Buffer
	if err := toHTML.Render(&page, text, tree); err != nil {
		return err
	}
	return Write(s, func(w *Writer) error { return w.markup(&page) })
}

// HTML is the bridge of a web page.
func HTML(s *sandbox.Session) error {
	return Write(s, func(w *Writer) error { return w.page(s.Open(), source.Charset(s)) })
}

var statedCharset = regexp.MustCompile(`(?i)<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w.:-]+)`)

func (w *Writer) page(in io.Reader, charset string) error {
	buffered := bufio.NewReader(in)
	head, _ := buffered.Peek(2048) // an error comes again with the next read
	// A page that could state UTF-16 in ASCII is not in it.
	if stated := statedCharset.FindSubmatch(head); stated != nil && !bytes.HasPrefix(bytes.ToLower(stated[1]), []byte("utf")) {
		charset = cmp.Or(charset, string(stated[1]))
	}
	return w.markup(source.Text(buffered, charset))
}

var (
	headings = map[atom.Atom]int{atom.H1: 1, atom.H2: 2, atom.H3: 3, atom.H4: 4, atom.H5: 5, atom.H6: 6}
	unseen   = setOf(atom.Script, atom.Style, atom.Template, atom.Noscript, atom.Iframe, atom.Noembed, atom.Noframes, atom.Svg, atom.Title, atom.Rp)
	lines    = setOf(atom.Li, atom.Dt, atom.Dd, atom.Div, atom.Option, atom.Caption, atom.Figcaption, atom.Summary, atom.Legend, atom.Center)
	blocks   = setOf(atom.P, atom.Ul, atom.Ol, atom.Dl, atom.Pre, atom.Blockquote, atom.Hr, atom.Section, atom.Article, atom.Header, atom.Footer,
		atom.Nav, atom.Aside, atom.Main, atom.Figure, atom.Form, atom.Fieldset, atom.Address, atom.Details, atom.Body)
)

func setOf(atoms ...atom.Atom) map[atom.Atom]bool {
	set := map[atom.Atom]bool{}
	for _, a := range atoms {
		set[a] = true
	}
	return set
}

// markup is where a page has come to. It goes by tags as they come, so that a page of any size takes little memory.
type markup struct {
	*Writer
	// hidden is the element whose content is left out, and depth how many of those are open.
	hidden     atom.Atom
	depth, pre int
	inCell     bool
}

func (w *Writer) markup(in io.Reader) error {
	for m, tokens := (&markup{Writer: w}), html.NewTokenizer(in); ; {
		switch kind := tokens.Next(); {
		case kind == html.ErrorToken && errors.Is(tokens.Err(), io.EOF):
			w.tables = 0
			w.Paragraph()
			return nil
		case kind == html.ErrorToken:
			return tokens.Err()
		case kind == html.TextToken:
			m.text(tokens.Text())
		case kind == html.StartTagToken, kind == html.EndTagToken, kind == html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			if m.tag(atom.Lookup(name), kind != html.EndTagToken); kind == html.SelfClosingTagToken && unseen[atom.Lookup(name)] {
				tokens.NextIsNotRawText()
				m.tag(atom.Lookup(name), false)
			}
		}
	}
}

func (m *markup) text(text []byte) {
	switch {
	case m.hidden == atom.Title:
		m.SetTitle(string(text))
	case m.hidden != 0:
	case m.pre > 0:
		m.Add(text)
	default:
		m.Flow(text)
	}
}

func (m *markup) tag(name atom.Atom, opens bool) {
	step := map[bool]int{true: 1, false: -1}[opens]
	switch {
	case m.hidden != 0 && name != m.hidden:
	case unseen[name]:
		if m.hidden, m.depth = name, max(0, m.depth+step); m.depth == 0 {
			m.hidden = 0
		}
	case headings[name] > 0:
		if m.Paragraph(); opens {
			m.flush()
			m.Heading(headings[name])
		}
	case m.level > 0 && len(m.block) < titleBytes && name != atom.P && (lines[name] || name == atom.Br):
		m.Flow([]byte(" "))
	case name == atom.Br && m.tables > 0:
		m.Line()
	case name == atom.Br:
		m.Add([]byte("\n"))
	case name == atom.Table:
		m.Table(opens)
		m.inCell = false
	case name == atom.Tr:
		m.Row()
		m.inCell = false
	case (name == atom.Td || name == atom.Th) && opens:
		// A cell's end tag may be left out.
		if m.inCell {
			m.Cell()
		}
		m.inCell = true
	case lines[name]:
		m.Line()
	case blocks[name]:
		if m.Paragraph(); name == atom.Pre {
			m.pre = max(0, m.pre+step)
		}
	}
}
