package auth

import (
	"slices"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// public is the identity of every principal that is bound to an account.
const public = "public"

var foldedPublic = document.FoldIdentity(public)

// ExtractRules returns a CORE's access rules as the catalog keeps them. Who may write may read, since it could change the rules.
func ExtractRules(address *repov2.NodeAddress, core *repov2.Document) *catalog.Rules {
	if document.IsEntry(address) {
		return &catalog.Rules{Readers: []string{catalog.ArchiveReaderPrefix + address.GetGraphAddressId()}}
	}
	rules := &catalog.Rules{}
	for _, rule := range core.GetOwnership().GetAccessRules() {
		switch identity := document.FoldIdentity(rule.GetIdentity()); rule.GetAccess() {
		case repov2.Access_ACCESS_WRITE:
			rules.Writers, rules.Readers = append(rules.Writers, identity), append(rules.Readers, identity)
		case repov2.Access_ACCESS_READ:
			rules.Readers = append(rules.Readers, identity)
		default:
			rules.Denied = append(rules.Denied, identity)
		}
	}
	return rules
}

// IsNarrower reports whether after differs from before, and gives nobody access that before does not.
func IsNarrower(after, before catalog.Rules) bool {
	if slices.Equal(after.Readers, before.Readers) && slices.Equal(after.Writers, before.Writers) &&
		slices.Equal(after.Denied, before.Denied) {
		return false
	}
	return coversAll(before.Readers, after.Readers) && coversAll(before.Writers, after.Writers) &&
		coversAll(after.Denied, before.Denied)
}

// coversAll reports whether every caller that has one of identities has one of others too.
func coversAll(others, identities []string) bool {
	set := make(map[string]bool, len(others))
	for _, identity := range others {
		set[identity] = true
	}
	return set[foldedPublic] || !slices.ContainsFunc(identities, func(identity string) bool { return !set[identity] })
}
