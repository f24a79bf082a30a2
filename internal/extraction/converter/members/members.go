// Package members lists what a zip or a tar holds.
package members

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/charmap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

const maxLinkTarget = 4096

// listing writes each member as it is read.
type listing struct {
	write func(proto.Message) error
	// legacy is what a name is in that is not UTF-8.
	legacy *charmap.Charmap
	buffer []byte
}

func newListing(s *sandbox.Session, legacy *charmap.Charmap) listing {
	return listing{s.BeginMessage(sandbox.Members, &archivev1.Members{}), legacy, make([]byte, 128<<10)}
}

func (l listing) text(name string) string {
	if !utf8.ValidString(name) {
		name, _ = l.legacy.NewDecoder().String(name) // every byte has a letter
	}
	return name
}

func (l listing) add(name string, mode fs.FileMode, modified time.Time, target string, content io.Reader) (err error) {
	member := &archivev1.Member{Path: l.text(name), Kind: archivev1.MemberKind_MEMBER_KIND_OTHER, LinkTarget: l.text(target)}
	if at := timestamppb.New(modified); at.IsValid() && !modified.IsZero() {
		member.ModifiedAt = at
	}
	switch {
	case mode.IsDir():
		member.Kind = archivev1.MemberKind_MEMBER_KIND_FOLDER
	case target != "":
		member.Kind = archivev1.MemberKind_MEMBER_KIND_LINK
	case mode.IsRegular():
		digest := sha256.New()
		if member.SizeBytes, err = io.CopyBuffer(digest, content, l.buffer); err != nil {
			return err
		}
		member.Kind, member.Sha256 = archivev1.MemberKind_MEMBER_KIND_FILE, hex.EncodeToString(digest.Sum(nil))
	}
	return l.write(&archivev1.Members{Members: []*archivev1.Member{member}})
}

// Zip lists a zip.
func Zip(s *sandbox.Session) error {
	p, err := source.OpenPackage(s)
	if err != nil {
		return err
	}
	var stated int64
	for _, member := range p.File {
		if stated += int64(min(member.UncompressedSize64, uint64(s.MaxInflated)+1)); stated > s.MaxInflated {
			return s.ChargeInflated(stated)
		}
	}
	list := newListing(s, charmap.CodePage437)
	for _, member := range p.File {
		if err := p.Read(member, func(content io.Reader) (err error) {
			var target []byte
			if member.Mode()&fs.ModeSymlink != 0 {
				if target, err = io.ReadAll(io.LimitReader(content, maxLinkTarget)); err != nil {
					return err
				}
			}
			modified := member.Modified
			if member.ModifiedDate == 0 && modified.Year() < 1980 { //nolint:staticcheck // only this field shows that there is no date
				modified = time.Time{}
			}
			return list.add(member.Name, member.Mode(), modified, string(target), content)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Tar lists a tar, which may be in a gzip.
func Tar(s *sandbox.Session) (err error) {
	in := io.Reader(bufio.NewReaderSize(s.Open(), 256<<10))
	if s.Format == format.TarGzip {
		if in, err = gzip.NewReader(in); err != nil {
			return fmt.Errorf("the file is damaged: %w", err)
		}
		in = s.Inflated(in)
	}
	list, last := newListing(s, charmap.Windows1252), ""
	for members := tar.NewReader(in); err == nil; {
		var header *tar.Header
		if header, err = members.Next(); errors.Is(err, tar.ErrInsecurePath) {
			err = nil
		}
		if err != nil || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		content := io.Reader(members)
		if last = header.Name; header.Size > s.Size {
			content = s.Inflated(members) // it may be all holes
		}
		err = list.add(header.Name, header.FileInfo().Mode(), header.ModTime, header.Linkname, content)
	}
	if errors.Is(err, io.EOF) {
		// The gzip's checksum comes last. Some tools pad after it.
		if _, err = io.Copy(io.Discard, in); err == nil || errors.Is(err, gzip.ErrHeader) {
			return nil
		}
	}
	return fmt.Errorf("the file is damaged or cut short, at or after the member %q: %w", last, err)
}
