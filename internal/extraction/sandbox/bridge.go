// Package sandbox derives renditions from an original, in child processes that have limits on memory and time.
// It holds both ends of the pipe to such a process, and nothing that parses a file.
package sandbox

import (
	"slices"

	"github.com/docket/docket/internal/extraction/format"
)

// The renditions that bridges make.
const (
	Members = "members"
	Schema  = "schema"
	Dataset = "dataset"
	Text    = "text"
	Outline = "outline"
	OCRText = "ocr-text"
)

// Command is the argument with which the docket program runs bridges.
const Command = "bridge-process"

// Bridge is one pass over an original. It makes some renditions, and is named for the first.
type Bridge []string

// Name returns the bridge's name.
func (b Bridge) Name() string { return b[0] }

// Names are all the renditions that can be asked for.
var Names = []string{Members, Schema, Dataset, Text, Outline, OCRText}

// ListBridges returns the bridges of a format that make any of some renditions, or all of them. An outline is of no use without its text, nor a dataset without its schema.
func ListBridges(f format.Format, expected ...string) []Bridge {
	var all []Bridge
	switch f {
	case format.Zip, format.Tar, format.TarGzip:
		all = []Bridge{{Members}}
	case format.Parquet, format.Avro:
		all = []Bridge{{Schema}}
	case format.CSV, format.TSV, format.NDJSON, format.XLSX, format.ODS:
		if all = []Bridge{{Dataset, Schema}}; len(expected) > 0 && !slices.Contains(expected, Dataset) {
			all = []Bridge{{Schema}}
		}
	case format.DOCX, format.ODT, format.PPTX, format.ODP, format.EPUB, format.HTML, format.Markdown, format.Text:
		all = []Bridge{{Text, Outline}}
	case format.PDF:
		all = []Bridge{{Text, Outline}, {OCRText}}
	case format.Image:
		all = []Bridge{{OCRText}}
	}
	return slices.DeleteFunc(all, func(b Bridge) bool {
		return len(expected) > 0 && !slices.ContainsFunc(b, func(name string) bool { return slices.Contains(expected, name) })
	})
}

// Task is one bridge to run on one original.
type Task struct {
	Bridge    string
	Format    format.Format
	MediaType string
	// Declared is an encoded FormatFact.
	Declared []byte
	Size     int64
	// The pool sets these.
	MaxInflated  int64
	OCRLanguages string
}

// Output describes one rendition.
type Output struct {
	Name, SubKey, MediaType, SchemaSubject string
}

// Progress is how far a bridge has come.
type Progress struct {
	Read    int64 `json:"bytes_read"`
	Written int64 `json:"bytes_written"`
	Page    int   `json:"page,omitempty"`
	Pages   int   `json:"pages,omitempty"`
}

// Report is how a bridge ended.
type Report struct {
	// Failure is empty if its outputs are whole.
	Failure string
	// HostFailure is set too if another try may succeed. It names the cause, and holds no content.
	HostFailure string
	// Deferred is whether it failed for want of a tool.
	Deferred bool
	Notes    []string
	// AllText is whether it found text on every page.
	AllText bool
}

// request goes to the child: a task, or the next bytes that it has asked for.
type request struct {
	Task *Task
	Data []byte
}

// frame comes from the child, with one of its parts set.
type frame struct {
	Offset, Length int64
	Begin          *Output
	Data           []byte
	Page, Pages    int
	End            bool
	Report         Report
}
