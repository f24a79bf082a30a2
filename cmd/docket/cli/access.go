package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// ruleChanges are the flags of the access command.
type ruleChanges struct {
	read, write, deny, remove []string
}

func accessCommand() *cobra.Command {
	var changes ruleChanges
	cmd := command("access ID", "Show a document's access rules, or change them in a new revision", 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		return c.access(ctx, c.address(args[0]), changes)
	})
	cmd.Long = cmd.Short + ".\nAn identity is one that a binding lists, or principal:NAME, or public, which is everyone in the account. A bare name matches no principal."
	changes.flags(cmd.Flags())
	return cmd
}

func (r *ruleChanges) flags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&r.read, "read", nil, "let an `identity` read, and no more")
	flags.StringArrayVar(&r.write, "write", nil, "let an `identity` read and write")
	flags.StringArrayVar(&r.deny, "deny", nil, "shut an `identity` out, whatever other rules say")
	flags.StringArrayVar(&r.remove, "remove", nil, "take out the rules for an `identity`")
}

func (c *call) access(ctx context.Context, address *repov2.NodeAddress, changes ruleChanges) error {
	if c.archive != "" {
		archive, err := c.getArchive(ctx, c.archive)
		if err != nil || len(changes.named()) > 0 {
			return cmp.Or(err, errors.New(`an entry has no rules of its own; "docket archive update" changes its archive's`))
		}
		return c.printRules(archive.GetAccessRules())
	}
	head, err := c.Manifest(ctx, address, 0)
	if err != nil {
		return err
	}
	current := head.GetAccession()
	ruling := current.GetRevision()
	if current.GetTombstone() {
		ruling-- // a tombstone keeps the last rules
	}
	core, err := c.core(ctx, address, ruling)
	if err != nil {
		return err
	}
	doc := core.GetDocument()
	doc.Ownership = cmp.Or(doc.GetOwnership(), &repov2.Ownership{AccountId: address.GetAccountId()})
	if len(changes.named()) > 0 {
		if doc.Ownership.AccessRules, err = changes.apply(doc.GetOwnership().GetAccessRules()); err != nil {
			return err
		}
		if err := c.saveRules(ctx, current, core); err != nil || c.json {
			return err
		}
	}
	return c.printRules(doc.GetOwnership().GetAccessRules())
}

// saveRules brings a deleted document back for one revision, since only a CORE carries rules, and deletes it again.
func (c *call) saveRules(ctx context.Context, current *repov2.Accession, core *repov2.GetDocumentResponse) error {
	saved, err := c.saveCore(ctx, current.GetRevision(), core)
	if err != nil {
		return err
	}
	if !current.GetTombstone() {
		return c.print(saved, receiptText("saved", saved))
	}
	deleted, err := c.Delete(ctx, &repov2.DeleteDocumentRequest{
		Address: current.GetAddress(), ExpectedRevision: saved.GetAccession().GetRevision(), Reason: current.GetTombstoneReason(),
	})
	if err != nil {
		return fmt.Errorf("the rules are changed, but the document is no longer deleted: %w", err)
	}
	return c.print(deleted, receiptText("deleted", deleted))
}

func (c *call) printRules(rules []*repov2.AccessRule) error {
	if len(rules) == 0 && !c.json {
		return c.print(nil, "There are no rules, so only the operator reaches this document.")
	}
	return list(c, "ACCESS\tIDENTITY", rowsOf(rules...), func(rule *repov2.AccessRule) string {
		return strings.TrimPrefix(rule.GetAccess().String(), "ACCESS_") + "\t" + plain(rule.GetIdentity())
	})
}

func (r ruleChanges) named() []string { return slices.Concat(r.read, r.write, r.deny, r.remove) }

// apply gives each identity that is named the one rule that is asked for, in place of those that it had.
func (r ruleChanges) apply(rules []*repov2.AccessRule) ([]*repov2.AccessRule, error) {
	wanted := map[string]*repov2.AccessRule{}
	var added []*repov2.AccessRule
	// Writing includes reading, so it may follow that for one identity.
	for access, identities := range [][]string{r.remove, r.read, r.write, r.deny} {
		for _, identity := range identities {
			key, rule := document.FoldIdentity(identity), &repov2.AccessRule{Identity: strings.TrimSpace(identity), Access: repov2.Access(access)}
			if earlier := wanted[key]; earlier == nil {
				wanted[key], added = rule, append(added, rule)
			} else if earlier.GetAccess() == rule.GetAccess() || (earlier.GetAccess() == repov2.Access_ACCESS_READ && rule.GetAccess() == repov2.Access_ACCESS_WRITE) {
				earlier.Access = rule.GetAccess()
			} else {
				return nil, fmt.Errorf("the flags say two things of %q", identity)
			}
		}
	}
	var kept []*repov2.AccessRule
	had, stays := map[string]bool{}, map[*repov2.AccessRule]bool{}
	for _, rule := range rules {
		key := document.FoldIdentity(rule.GetIdentity())
		if had[key] = true; wanted[key] == nil || wanted[key].GetAccess() == rule.GetAccess() {
			kept, stays[wanted[key]] = append(kept, rule), true
		}
	}
	for _, identity := range r.remove {
		if !had[document.FoldIdentity(identity)] {
			return nil, fmt.Errorf("--remove: no rule names %q", identity)
		}
	}
	return append(kept, slices.DeleteFunc(added, func(rule *repov2.AccessRule) bool {
		return stays[rule] || rule.GetAccess() == repov2.Access_ACCESS_UNSPECIFIED
	})...), nil
}
