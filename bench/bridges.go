package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docket/docket/client"
	"github.com/docket/docket/e2e/fixture"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

const archive = "bench"

// fileKind is a kind of file, at a small and a large count of its unit.
type fileKind struct {
	name, unit   string
	small, large int
	write        func(out io.Writer, count int, random *rand.Rand)
}

func repeat(count int, each func(n int) string) string {
	var all strings.Builder
	for n := range count {
		all.WriteString(each(n))
	}
	return all.String()
}

func zipped(members func(int, *rand.Rand) []string) func(io.Writer, int, *rand.Rand) {
	return func(out io.Writer, count int, random *rand.Rand) {
		_, _ = out.Write(fixture.Zip(members(count, random)...))
	}
}

// lines writes a format for each number. It is given the number, some words, a price and a date.
func lines(head, format string) func(io.Writer, int, *rand.Rand) {
	return func(out io.Writer, count int, random *rand.Rand) {
		fmt.Fprint(out, head)
		for n := range count {
			fmt.Fprintf(out, format, n, "w"+words(random, 70), random.Float64()*1000, time.Unix(random.Int64N(1<<31), 0).Format(time.DateOnly))
		}
	}
}

func linesOf(format string, count int, random *rand.Rand) string {
	var text bytes.Buffer
	lines("", format)(&text, count, random)
	return text.String()
}

const htmlSection = "<h2>%d</h2><p>%s <b>%.2f</b> %s</p>\n"

var fileKinds = []fileKind{
	{"a.csv", "rows", 100, 11_000_000, lines("id,words,price,day\n", "%d,%s,%.2f,%s\n")},
	{"a.ndjson", "rows", 100, 2_000_000, lines("", `{"id":%d,"words":"%s","price":%.2f,"day":"%s"}`+"\n")},
	{"a.xlsx", "rows", 100, 200_000, zipped(func(count int, random *rand.Rand) []string {
		return fixture.XLSX("", "Data", fixture.Row("id", "words", "price", "day")+linesOf(fixture.Row("<c><v>%d</v></c>", "%s", "<c><v>%.2f</v></c>", "%s"), count, random))
	})},
	{"a.ods", "rows", 100, 200_000, zipped(func(count int, random *rand.Rand) []string {
		return fixture.OpenDocument("spreadsheet", `<table:table>`+linesOf(`<table:table-row><table:table-cell office:value="%d"/><table:table-cell><text:p>%s</text:p></table:table-cell>
			<table:table-cell office:value="%.2f"/><table:table-cell office:date-value="%s"/></table:table-row>`, count, random)+`</table:table>`)
	})},
	{"a.zip", "members", 10, 100_000, zipped(func(count int, random *rand.Rand) (members []string) {
		for n := range count {
			members = append(members, fmt.Sprint("folder/", n), words(random, 1000))
		}
		return members
	})},
	{"a.pdf", "pages", 1, 1000, func(out io.Writer, count int, random *rand.Rand) {
		pages := make([]fixture.Page, count)
		for i := range pages {
			pages[i].Lines = strings.Split(linesOf("%d %s %.2f %s\n", 45, random), "\n")
		}
		_, _ = out.Write(fixture.PDF("", pages...))
	}},
	{"a.docx", "paragraphs", 100, 500_000, zipped(func(count int, random *rand.Rand) []string {
		return fixture.DOCX(linesOf("<w:p><w:r><w:t>%d %s</w:t></w:r><w:r><w:t>%.2f %s</w:t></w:r></w:p>", count, random))
	})},
	{"a.odt", "paragraphs", 100, 500_000, zipped(func(count int, random *rand.Rand) []string {
		return fixture.OpenDocument("text", linesOf("<text:p>%d %s <text:span>%.2f</text:span> %s</text:p>", count, random))
	})},
	{"a.pptx", "slides", 10, 5000, zipped(func(count int, _ *rand.Rand) []string {
		return fixture.PPTX(strings.Fields(repeat(count, func(n int) string { return fmt.Sprintf("<a:p><a:t>%d</a:t></a:p> ", n) }))...)
	})},
	{"a.epub", "sections", 100, 40_000, zipped(func(count int, random *rand.Rand) []string { return fixture.EPUB(linesOf(htmlSection, count, random)) })},
	{"a.html", "sections", 100, 2_000_000, lines("<!DOCTYPE html>", htmlSection)},
	{"a.md", "sections", 100, 200_000, lines("", "## %d\n\n%s **%.2f** %s\n\n")},
	{"a.txt", "lines", 100, 11_000_000, lines("", "%d %s %.2f %s\n")},
	{"a.png", "lines", 1, 50, func(out io.Writer, count int, _ *rand.Rand) {
		_ = png.Encode(out, fixture.Scan(strings.Split(strings.Repeat("The tide rises and the tide falls, the twilight darkens and the curlew calls\n", count), "\n")...))
	}},
}

func (s *store) createArchive(ctx context.Context) error {
	_, err := s.Archives.CreateArchive(ctx, &archivev1.CreateArchiveRequest{Archive: &archivev1.Archive{AccountId: account, Name: archive}})
	return err
}

// bridgeTimes gives each kind of file a store of its own, so that no other's process counts towards its memory.
func bridgeTimes(ctx context.Context, scratch string) error {
	fmt.Printf("  %-9s %-28s %-40s %s\n", "", "small", "large", "most memory of a bridge's process")
	for _, kind := range fileKinds {
		if err := withStore(ctx, scratch, func(s *store) error {
			err := s.createArchive(ctx)
			fmt.Printf("  %-9s", kind.name)
			for _, count := range []int{kind.small, kind.large} {
				if err == nil {
					err = s.timeBridge(ctx, filepath.Join(scratch, fmt.Sprint(count, kind.name)), kind, count)
				}
			}
			fmt.Printf(" %d MiB\n", s.dev.PeakOfBridges()>>20)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) timeBridge(ctx context.Context, path string, kind fileKind, count int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	defer file.Close()
	out, address := bufio.NewWriter(file), client.Entry(account, archive, filepath.Base(path))
	kind.write(out, count, rand.New(rand.NewPCG(1, 2)))
	err = out.Flush()
	if _, failure := file.Seek(0, io.SeekStart); errors.Join(err, failure) != nil {
		return errors.Join(err, failure)
	}
	put, err := s.PutEntryFile(ctx, address, file, client.EntryOptions{})
	var seconds []float64
	for round := 0; err == nil && round < *rounds; round++ {
		start := time.Now()
		var reply *archivev1.BridgeEntryResponse
		if reply, err = s.BridgeEntry(ctx, &archivev1.BridgeEntryRequest{Address: address}); err == nil && (reply.GetVersion() != 2 || reply.GetResults()[0].GetReason() != "") {
			err = fmt.Errorf("%s was not bridged: %v", kind.name, reply)
		}
		seconds = append(seconds, time.Since(start).Seconds())
	}
	if err == nil {
		fmt.Printf(" %-38s", fmt.Sprintf("%d %s, %.1f MiB: %.2f s", count, kind.unit, float64(put.GetManifest().GetEntry().GetOriginal().GetSizeBytes())/(1<<20), median(seconds)))
	}
	return err
}
