package api

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/job"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	"github.com/docket/docket/temporal"
)

const (
	// A summary has up to three ids, and Temporal refuses one of over 400 bytes.
	maxSummaryIDBytes = 90
	// A batch's details list its first operations. Temporal refuses details of over 20,000 bytes.
	maxListedOperations = 20
)

// description is what operators see of a workflow, and find it by. Its summary and details are Markdown.
type description struct {
	account, archive, document string
	summary, details           string
}

func (d description) getAttributes() sdk.SearchAttributes {
	// A workflow takes DocketAccount, even an empty one, as the sign that it may set DocketOutcome.
	updates := []sdk.SearchAttributeUpdate{temporal.AccountAttribute.ValueSet(temporal.ShortenKeyword(d.account))}
	if d.archive != "" {
		updates = append(updates, temporal.ArchiveAttribute.ValueSet(temporal.ShortenKeyword(d.archive)))
	}
	if d.document != "" {
		updates = append(updates, temporal.DocumentAttribute.ValueSet(temporal.ShortenKeyword(d.document)))
	}
	return sdk.NewSearchAttributes(updates...)
}

// FormatDocumentID returns the form in which Temporal may see the id of a document or an entry.
func (c RunnerConfig) FormatDocumentID(docID string) string {
	if c.HashDocumentIDs && docID != "" {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(docID)))
	}
	return docID
}

// describeAddress returns a description without a summary or details.
func (c RunnerConfig) describeAddress(address *repov2.NodeAddress) description {
	about := description{account: address.GetAccountId(), document: c.FormatDocumentID(address.GetDocId())}
	if document.IsEntry(address) || document.IsDefinition(address) {
		about.archive = address.GetGraphAddressId()
	}
	return about
}

// describeAttempt describes a save's workflow. A batch has the attributes that all its operations share.
func (c RunnerConfig) describeAttempt(ops []*catalog.Operation) description {
	first := ops[0]
	about := c.describeAddress(first.Address)
	if len(ops) == 1 {
		about.summary = first.Kind + " " + about.formatSubject()
		about.details = c.formatConsoleLink("/account", url.Values{"account": {first.Account}, "operationId": {first.OperationID}})
		return about
	}
	var details strings.Builder
	for i, op := range ops {
		other := c.describeAddress(op.Address)
		if i < maxListedOperations {
			fmt.Fprintf(&details, "- %s: %s %s\n", formatCode(op.OperationID), op.Kind, formatCode(other.document))
		}
		if other.account != about.account || other.archive != about.archive {
			about.archive = ""
		}
		if other.account != about.account {
			about.account = ""
		}
		about.document = ""
	}
	if len(ops) > maxListedOperations {
		fmt.Fprintf(&details, "- and %d more, which `docket op ls` lists\n", len(ops)-maxListedOperations)
	}
	about.summary = fmt.Sprintf("batch of %d operations in %s", len(ops), cmp.Or(about.formatSubject(), "several accounts"))
	about.details = details.String()
	return about
}

func (c RunnerConfig) describeJob(j *job.Job) description {
	about := description{account: j.GetAccountId(), archive: j.GetArchive(), document: c.FormatDocumentID(j.GetEntryId())}
	if purged := j.Order.GetPurge().GetAddress(); purged != nil {
		about = c.describeAddress(purged)
	}
	about.summary = job.FormatKind(j.GetKind()) + " " + cmp.Or(about.formatSubject(), "the whole store")
	if j.GetAutomatic() {
		about.summary += " (automatic)"
	}
	if j.GetAccountId() != "" {
		about.details = c.formatConsoleLink("/jobs", url.Values{"account": {j.GetAccountId()}, "job": {j.GetOperationId()}})
	}
	return about
}

// formatSubject names the document, the archive and the account, as far as d has them.
func (d description) formatSubject() string {
	var parts []string
	for _, part := range [][2]string{{"", d.document}, {"archive ", d.archive}, {"account ", d.account}} {
		if part[1] != "" {
			parts = append(parts, part[0]+formatCode(part[1]))
		}
	}
	return strings.Join(parts, " in ")
}

// formatConsoleLink returns "" if the host has no address for the console.
func (c RunnerConfig) formatConsoleLink(path string, query url.Values) string {
	if c.ConsoleURL == "" {
		return ""
	}
	return "[Open in the console](" + c.ConsoleURL + path + "?" + query.Encode() + ")"
}

// formatCode returns an id as a Markdown code span, on one line, that takes about maxSummaryIDBytes in a JSON payload.
func formatCode(id string) string {
	quoted := strconv.QuoteToGraphic(id)
	text := strings.ReplaceAll(quoted[1:len(quoted)-1], "`", `\x60`)
	escapeBytes := 0
	for i, r := range text {
		switch r {
		case '<', '>', '&':
			escapeBytes += len(`\u003c`) - 1
		case '"', '\\':
			escapeBytes++
		}
		if i+escapeBytes >= maxSummaryIDBytes {
			return "`" + text[:i] + "…`"
		}
	}
	return "`" + text + "`"
}
