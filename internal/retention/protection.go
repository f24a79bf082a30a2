package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// A hold or a retention on a document is set under that document's lock, and a rule or a default retention under
// the account's protection lock. A purge takes both and then reads, so one of the two transactions sees the other.

// protectionLock is an advisory lock, since those queue: overlapping purges could starve a row lock.
const protectionLock = `hashtextextended('protection:' || $1::text, 0)`

// lockProtections waits for an account's purges, and blocks later ones until the transaction ends.
func lockProtections(tx *postgres.Tx, account string) {
	tx.Exec(`SELECT pg_advisory_xact_lock(`+protectionLock+`)`, account)
}

// getHoldAddresses returns the documents whose holds cover one: itself, and any archive's definition.
func getHoldAddresses(a *repov2.NodeAddress) []*repov2.NodeAddress {
	if document.IsEntry(a) {
		return []*repov2.NodeAddress{a, document.Definition(a.GetAccountId(), a.GetGraphAddressId())}
	}
	return []*repov2.NodeAddress{a}
}

// pendingRulesError rolls a purge back, so that it can evaluate rules without holding locks and then start again.
type pendingRulesError struct {
	rules     []holdRule
	documents []*catalog.Document
}

func (*pendingRulesError) Error() string { return "hold rules have yet to be evaluated" }

// CheckFunc returns an error if a hold or a retention covers any of some locked documents of one account.
type CheckFunc func(tx *postgres.Tx, documents []*catalog.Document) error

// Guard calls attempt, which must run one transaction and roll it back if check fails. Whenever check finds hold rules
// that have yet to be evaluated, Guard evaluates them outside the transaction, and calls attempt again.
func (s *Store) Guard(ctx context.Context, attempt func(check CheckFunc) error) error {
	evaluator := s.newRuleEvaluator()
	check := func(tx *postgres.Tx, documents []*catalog.Document) error {
		return s.checkProtections(ctx, tx, documents, evaluator)
	}
	for {
		err := attempt(check)
		pending, isPending := errors.AsType[*pendingRulesError](err)
		if !isPending {
			return err
		}
		for _, d := range pending.documents {
			if err := evaluator.evaluate(ctx, pending.rules, d); err != nil {
				return err
			}
		}
	}
}

// protection is what the catalog has for one document.
type protection struct {
	holdNames     []string
	retainedUntil *time.Time
}

// checkProtections returns an error if a hold or a retention covers any of some locked documents of one account.
// It returns a pendingRulesError if evaluator has not applied every rule in force to all their revisions.
func (s *Store) checkProtections(
	ctx context.Context, tx *postgres.Tx, documents []*catalog.Document, evaluator *ruleEvaluator,
) error {
	account := documents[0].Address.GetAccountId()
	documents = slices.DeleteFunc(slices.Clone(documents), (*catalog.Document).IsEmpty)
	var rules []holdRule
	tx.Exec(`SELECT pg_advisory_xact_lock_shared(`+protectionLock+`)`, account)
	s.queryRules(tx, account, false, &rules)
	protections := make([]protection, len(documents))
	for i, d := range documents {
		addresses := getHoldAddresses(d.Address)
		catalog.LockDocuments(tx, catalog.LockShared, addresses)
		tx.Query(postgres.Into(&protections[i].holdNames), `
			SELECT ARRAY(SELECT name FROM `+catalog.DocumentsAtAddressesSQL+` JOIN holds USING (document_id) WHERE released_at IS NULL)`,
			catalog.AddressArgs(addresses)...)
		tx.Query(postgres.Into(&protections[i].retainedUntil),
			`SELECT until FROM (`+retainedUntilSQL+`) r (until) WHERE until > clock_timestamp()`, d.DocumentID)
	}
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(documents, func(d *catalog.Document) bool { return len(evaluator.findPending(rules, d)) > 0 }) {
		return &pendingRulesError{rules: rules, documents: documents}
	}
	for i, d := range documents {
		if err := protections[i].check(d, rules, evaluator); err != nil {
			return err
		}
	}
	return nil
}

func (p protection) check(d *catalog.Document, rules []holdRule, evaluator *ruleEvaluator) error {
	names, caveat := p.holdNames, ""
	for _, rule := range rules {
		result := evaluator.getResult(rule, d)
		if result.covered {
			names = append(names, rule.name)
		}
		if result.failure != nil {
			caveat = fmt.Sprintf("; the rule %q counts because it cannot be evaluated on revision %d: %v",
				rule.name, result.throughRevision, result.failure)
		}
	}
	subject := fmt.Sprintf("document %q at node %q of graph %q",
		d.Address.GetDocId(), d.Address.GetGraphAddressId(), d.Address.GetGraphId())
	if len(names) > 0 {
		slices.Sort(names)
		return errs.New(repov2.Reason_ON_HOLD, "%s is under the holds %q%s", subject, slices.Compact(names), caveat)
	}
	if p.retainedUntil != nil {
		return errs.New(repov2.Reason_UNDER_RETENTION, "%s must be kept until %s",
			subject, p.retainedUntil.UTC().Format(time.RFC3339))
	}
	return nil
}
