// Package listing keeps a row for each document's current revision, and finds those rows by filter and order.
package listing

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

// term stands for one value that an entry can be found by. It is 6 bytes of a digest of the account, its kind, and
// 9 bytes of a digest of account and value. So a value of any length fits an index, and an account's terms lie together.
type term = [16]byte

const kindAt = 6

// A term's kind says what can change it.
const (
	ofCore  = 'c'
	ofRules = 'r'
	ofSave  = 's'
	// ofParts is the one term for the set of parts that need no work.
	ofParts = 'p'
)

// termBuilder makes an account's terms.
type termBuilder struct {
	account string
	prefix  term
}

func newTermBuilder(account string) termBuilder {
	v, sum := termBuilder{account: account}, sha256.Sum256([]byte(account))
	copy(v.prefix[:kindAt], sum[:])
	return v
}

// term takes words that hold no U+0000, but for the last.
func (v termBuilder) term(kind byte, words ...string) term {
	t, sum := v.prefix, sha256.Sum256([]byte(v.account+"\x00"+strings.Join(words, "\x00")))
	t[kindAt] = kind
	copy(t[kindAt+1:], sum[:])
	return t
}

// span returns bounds around the terms of the kinds from first to last.
func (v termBuilder) span(first, last byte) (low, high term) {
	low, high = v.prefix, v.prefix
	low[kindAt], high[kindAt] = first, last+1
	return low, high
}

// textFields have one name in LookupFields and in DocumentFilter. Those likely to match few documents come first.
var textFields = []protoreflect.Name{
	"source_uri", "title", "author", "category", "document_type", "source_mime_type", "language", "connector_id", "datasource_id",
}

func (v termBuilder) texts(lookupOrFilter proto.Message) (terms []term) {
	message := lookupOrFilter.ProtoReflect()
	for _, name := range textFields {
		if field := message.Descriptor().Fields().ByName(name); message.Has(field) {
			terms = append(terms, v.term(ofCore, string(name), message.Get(field).String()))
		}
	}
	return terms
}

func (v termBuilder) metadata(key, value string) term { return v.term(ofCore, "metadata", key, value) }

func (v termBuilder) concept(c *typesv1.ConceptRef) term {
	return v.term(ofCore, "concept", c.GetSchemeId(), c.GetConceptId())
}

func (v termBuilder) docID(id string) term { return v.term(ofSave, "doc_id", id) }

// getSaveTerms returns the terms that a revision has whatever its content.
func (v termBuilder) getSaveTerms(a *repov2.Accession) []term {
	return append(v.owner(a.GetOwner()), v.docID(a.GetAddress().GetDocId()))
}

func (v termBuilder) readers(identities []string) (terms []term) {
	for _, identity := range identities {
		terms = append(terms, v.term(ofRules, identity))
	}
	return terms
}

func (v termBuilder) owner(owner *repov2.SaveOwner) []term {
	intake := owner.GetIntake()
	switch {
	case intake == nil:
		return []term{v.term(ofSave, "step", owner.GetStep().GetModuleId())}
	case intake.GetConnectorId() == "":
		return []term{v.term(ofSave, "intake", intake.GetDatasourceId())}
	}
	return []term{v.term(ofSave, "connector", intake.GetConnectorId()), v.term(ofSave, "intake", intake.GetDatasourceId())}
}

func partName(selector *repov2.PartSelector) term {
	sum := sha256.Sum256([]byte(document.KeyOf(selector).String()))
	return term(sum[:])
}

const (
	signBit   = 1 << 63
	timeBytes = 12
)

// encodeTime returns bytes that sort as times do.
func encodeTime(at *timestamppb.Timestamp) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(at.GetSeconds())^signBit), uint32(at.GetNanos()))
}

func decodeTime(up []byte) *timestamppb.Timestamp {
	return &timestamppb.Timestamp{Seconds: int64(binary.BigEndian.Uint64(up) ^ signBit), Nanos: int32(binary.BigEndian.Uint32(up[8:]))}
}

// encodeTitle ends a title with a byte that none holds, so that what follows it in a key cannot change the order.
func encodeTitle(title string) []byte { return append([]byte(title), 0) }

// invertKey returns bytes that sort the other way round.
func invertKey(up []byte) []byte {
	inverted := make([]byte, len(up))
	for i, b := range up {
		inverted[i] = ^b
	}
	return inverted
}
