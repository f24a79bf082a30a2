package listing

import (
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/document/derived"
	"github.com/docket/docket/internal/projection"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// maxLookup keeps one row from taking a page past what a stock client receives.
const maxLookup = 256 << 10

// coreColumns is what an entry keeps of a CORE. The zero value leaves an entry what it has.
type coreColumns struct {
	lookup, titleUp, titleDown, expiry []byte
	terms                              []term
	bodied                             *bool
}

func newCoreColumns(address *repov2.NodeAddress, source *projection.Core) coreColumns {
	if source == nil {
		return coreColumns{}
	}
	lookup, v := source.Lookup, newTermBuilder(address.GetAccountId())
	core := coreColumns{
		titleUp: encodeTitle(lookup.GetTitle()), titleDown: invertKey(encodeTitle(lookup.GetTitle())), expiry: []byte{}, terms: v.texts(lookup),
		bodied: new(source.HasBody),
	}
	for key, value := range lookup.GetMetadata() {
		core.terms = append(core.terms, v.metadata(key, value))
	}
	for _, tag := range lookup.GetTags() {
		core.terms = append(core.terms, v.concept(tag.GetConcept()))
	}
	if lookup.GetExpiryDate() != nil {
		core.expiry = encodeTime(lookup.GetExpiryDate())
	}
	if proto.Size(lookup) > maxLookup {
		lookup = proto.CloneOf(lookup)
		lookup.Metadata, lookup.Tags, lookup.Abridged = nil, nil, true
	}
	core.lookup, _ = proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{}, lookup) // its text has been decoded as UTF-8
	return core
}

// tombstoneColumns has the columns of a deleted document.
var tombstoneColumns = coreColumns{lookup: []byte{}, titleUp: encodeTitle(""), titleDown: invertKey(encodeTitle("")), expiry: []byte{}, bodied: new(false)}

// findDoneParts names the parts that no step needs to write.
func findDoneParts(contents *storagev1.Contents) (names []term) {
	outdated := derived.NewOutdatedTest(contents.GetFiles())
	for _, part := range contents.GetParts() {
		if part.GetEntry().GetState() != repov2.PartState_PART_STATE_DELETED && !outdated(part) {
			names = append(names, partName(part.GetEntry().GetSelector()))
		}
	}
	return sorted(names)
}

// hasNoText reports whether a revision has raw files, and no text outside CORE.
func (e entryRow) hasNoText() bool {
	parts, files := derived.FindTextSources(e.Accession.GetAddress(), e.Contents)
	return len(e.Contents.GetFiles()) > 0 && len(parts)+len(files) == 0
}
