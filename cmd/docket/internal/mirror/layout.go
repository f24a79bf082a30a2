package mirror

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/cmd/docket/internal/ocfl"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	ledgerID      = "docket:account"
	messageFormat = "Revision %d"
	maxName       = 200
)

const readme = `This folder is one account of a Docket document store, as an OCFL 1.1 storage root (https://ocfl.io).

Each document is an object. Its id is docket:ACCOUNT/GRAPH/NODE/ID, and each of its versions is one revision:

  revision.json   who saved it and when, its title, its access rules and its manifest
  files/          its raw files, as they were uploaded
  *.binpb         its parts, each an encoded ai.protomolt.proto.repo.v2.Document

A version stores only the files that are new to the object. Its inventory.json says where the others are.

The object docket:account has the account's holds, retentions, policies and other records as lines of JSON.
Its schemas/ are the protobuf descriptor sets that decode the parts and their typed content.

"docket import" reads this folder back. "docket export" brings it up to date.
`

func formatObjectID(a *repov2.NodeAddress) string {
	segments := strings.Split(document.CallNumber(a), "\x00")
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
	}
	return "docket:" + strings.Join(segments, "/")
}

// history is an object whose versions are a run of revisions. It may be empty.
type history struct {
	*ocfl.Object
	first, last int64
}

func newHistory(o *ocfl.Object) (h history, _ error) {
	if h.Object = o; o == nil {
		return h, nil
	}
	if _, err := fmt.Sscanf(o.Version(1).Message, messageFormat, &h.first); err != nil {
		return history{}, fmt.Errorf("the object %q is no document", o.ID)
	}
	h.last = h.first + int64(len(o.Versions)) - 1
	return h, nil
}

func readHistory(directory string) (history, error) {
	o, err := ocfl.Read(directory)
	if err != nil {
		return history{}, err
	}
	return newHistory(o)
}

func (h history) version(revision int64) ocfl.Version { return h.Version(int(revision-h.first) + 1) }

func (h history) mark(address *repov2.NodeAddress, revision int64) *docketv1.RevisionMark {
	return &docketv1.RevisionMark{Address: address, Revision: revision, CommittedAt: timestamppb.New(h.version(revision).Created)}
}

func (h history) record(revision int64) (*docketv1.RevisionRecord, error) {
	encoded, err := h.ReadFile(h.version(revision).Digest(recordName))
	record := &docketv1.RevisionRecord{}
	if err == nil {
		err = protojson.Unmarshal(encoded, record)
	}
	return record, err
}

// file is one of a revision's objects, under its logical path.
type file struct {
	path, object, sha256 string
	size                 int64
}

// listFiles names a revision's parts and raw files. No two names are the same, even where case and accents do not count.
func listFiles(record *docketv1.RevisionRecord) (files []file) {
	taken := map[string]bool{}
	add := func(directory, name string, object []byte, size int64, sha256 string) {
		name = safeName(name)
		key := func() string { return directory + strings.ToLower(norm.NFKD.String(name)) }
		for taken[key()] {
			name = safeName(fmt.Sprint(len(files), "-", name))
		}
		files, taken[key()] = append(files, file{directory + name, string(object), sha256, size}), true
	}
	for _, part := range record.GetContents().GetParts() {
		if e := part.GetEntry(); part.GetObjectId() != nil {
			add("", document.KeyOf(e.GetSelector()).String()+".binpb", part.GetObjectId(), e.GetSizeBytes(), e.GetSha256())
		}
	}
	for i, f := range record.GetContents().GetFiles() {
		name := f.GetEntry().GetBlobId()
		if i < len(record.GetBlobs()) {
			name = cmp.Or(record.GetBlobs()[i].GetFilename(), name)
		}
		add("files/", name, f.GetObjectId(), f.GetEntry().GetSizeBytes(), f.GetEntry().GetSha256())
	}
	return files
}

// safeName returns one segment that any filesystem takes. A long name keeps its start and its extension.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, name)
	if len(name) > maxName {
		name = strings.ToValidUTF8(name[:maxName-20]+"~"+name[len(name)-19:], "")
	}
	if name == "" || strings.HasSuffix(name, ".") || strings.HasSuffix(name, " ") {
		return name + "_"
	}
	return name
}
