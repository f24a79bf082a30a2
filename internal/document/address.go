package document

import (
	"fmt"
	"strings"

	"github.com/google/uuid"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// IntakePrefix begins the graph id of every call number at intake.
const IntakePrefix = "intake:"

// These begin the graph ids of an account's archive entries, and of its archives' definitions.
const (
	ArchivePrefix    = "archive:"
	DefinitionPrefix = "archive-def:"
)

var nodeNamespace = uuid.MustParse("6f1d3c52-8a47-5b0e-9c3d-d0c4e7a11b25")

// Intake returns the call number of a document as a datasource brought it in.
func Intake(account, datasource, docID string) *repov2.NodeAddress {
	return &repov2.NodeAddress{AccountId: account, GraphId: IntakePrefix + account, GraphAddressId: datasource, DocId: docID}
}

// AtIntake reports whether a call number is in its account's intake graph.
func AtIntake(address *repov2.NodeAddress) bool {
	account, ok := strings.CutPrefix(address.GetGraphId(), IntakePrefix)
	return ok && account == address.GetAccountId()
}

// Entry returns the call number of an archive's entry.
func Entry(account, archive, entryID string) *repov2.NodeAddress {
	return &repov2.NodeAddress{AccountId: account, GraphId: ArchivePrefix + account, GraphAddressId: archive, DocId: entryID}
}

// Definition returns the call number of an archive's definition.
func Definition(account, archive string) *repov2.NodeAddress {
	return &repov2.NodeAddress{AccountId: account, GraphId: DefinitionPrefix + account, GraphAddressId: archive, DocId: archive}
}

// IsEntry reports whether a call number is that of an archive's entry.
func IsEntry(address *repov2.NodeAddress) bool {
	return strings.HasPrefix(address.GetGraphId(), ArchivePrefix)
}

// IsDefinition reports whether a call number is that of an archive's definition.
func IsDefinition(address *repov2.NodeAddress) bool {
	return strings.HasPrefix(address.GetGraphId(), DefinitionPrefix)
}

// CheckGraph refuses a graph that no save or grant of an account may name.
func CheckGraph(account, graph string) error {
	switch {
	case strings.HasPrefix(graph, ArchivePrefix), strings.HasPrefix(graph, DefinitionPrefix):
		return fmt.Errorf("%q is reserved for the archive", graph)
	case strings.HasPrefix(graph, IntakePrefix) && graph != IntakePrefix+account:
		return fmt.Errorf("%q is the intake of another account", graph)
	}
	return nil
}

// CallNumber joins the four segments into one string. No segment can hold the
// separator, so different call numbers never give the same one.
func CallNumber(a *repov2.NodeAddress) string {
	return a.GetAccountId() + "\x00" + a.GetGraphId() + "\x00" + a.GetGraphAddressId() + "\x00" + a.GetDocId()
}

// NodeID returns the UUIDv5 of a call number.
func NodeID(address *repov2.NodeAddress) string {
	return uuid.NewSHA1(nodeNamespace, []byte(CallNumber(address))).String()
}

// Expect states the revision that a save replaces, where 0 means a create.
func Expect(revision int64) *repov2.ExpectedRevision {
	if revision == 0 {
		return &repov2.ExpectedRevision{Expected: &repov2.ExpectedRevision_None{None: true}}
	}
	return &repov2.ExpectedRevision{Expected: &repov2.ExpectedRevision_Revision{Revision: revision}}
}

// ParseCallNumber is the inverse of CallNumber.
func ParseCallNumber(joined string) *repov2.NodeAddress {
	a := &repov2.NodeAddress{}
	a.AccountId, joined, _ = strings.Cut(joined, "\x00")
	a.GraphId, joined, _ = strings.Cut(joined, "\x00")
	a.GraphAddressId, a.DocId, _ = strings.Cut(joined, "\x00")
	return a
}
