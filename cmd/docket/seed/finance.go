package seed

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

var purchases = []struct{ category, item string }{
	{"hosting", "Rack space and power"}, {"freight", "Pallet freight to the north depot"}, {"office", "Paper and toner"},
	{"hosting", "Network transit"}, {"maintenance", "Lift inspection"}, {"freight", "Customs handling"},
}

// fillFinance makes typed documents with histories, raw files, links, a tombstone, a hold and a rejection.
func fillFinance(l *loader) {
	l.note(l.register())
	contract := client.Intake(finance, "contracts", "hosting-agreement")
	for i, terms := range []string{`"notice_days": 30, "clauses": ["Uptime of 99.5%"]`, `"notice_days": 30, "clauses": ["Uptime of 99.9%"]`,
		`"notice_days": 90, "clauses": ["Uptime of 99.9%", "A yearly audit"]`} {
		l.save(contract, &repov2.Document{
			SearchMetadata: &repov2.SearchMetadata{
				Title: "Hosting agreement", DocumentType: "contract", Author: "legal@example.com", Category: "hosting", Language: "en", SourceMimeType: "text/markdown",
				Body: string(l.read("files/agreement.md")), Metadata: map[string]string{"stage": []string{"draft", "review", "signed"}[i]},
				ExpiryDate: timestamppb.New(time.Date(2030+i, time.December, 31, 0, 0, 0, 0, time.UTC)),
			},
			StructuredData: l.typed("Contract", `"supplier": "hosting.example.com", %s,
				"invoices": {"label": "All hosting invoices", "dynamic_target": {"filter": {"document_type": "invoice", "category": "hosting"}}}`, terms),
			BlobBag: &repov2.BlobBag{Blobs: []*repov2.Blob{l.file("original", "agreement.md", "text/markdown"), l.file("floor-plan", "floor-plan.png", "image/png")}},
		})
	}

	invoice := func(number int, status, more string) (*repov2.NodeAddress, *repov2.Document) {
		id, bought, quantity, price := fmt.Sprint("INV-", 1000+number), purchases[number%len(purchases)], 1+number%4, 2500+1375*(number%11)
		if bought.category == "hosting" {
			more += `, "contract": ` + linkTo(contract, 2, "Hosting agreement")
		}
		return client.Intake(finance, "ledger", id), &repov2.Document{
			SearchMetadata: &repov2.SearchMetadata{
				Title: fmt.Sprintf("%s, week %d", bought.item, number), DocumentType: "invoice", Author: "billing@" + bought.category + ".example.com",
				Category: bought.category, Language: "en", Body: fmt.Sprintf("Invoice %s for %s. Payment is due within thirty days.", id, bought.item),
				Metadata: map[string]string{"quarter": fmt.Sprint("Q", 1+(number-1)/13), "status": status},
			},
			StructuredData: l.typed("Invoice", `"number": %q, "currency": "EUR", "status": "STATUS_%s", "total_cents": %d, "lines": [{"item": %q, "quantity": %d, "unit_cents": %d}]%s`,
				id, status, quantity*price, bought.item, quantity, price, more),
		}
	}
	for number := 1; number <= 52; number++ {
		l.save(invoice(number, "OPEN", ""))
		if number%3 == 0 {
			l.save(invoice(number, "PAID", `, "paid_at": "2026-12-01T09:30:00Z"`))
		}
	}
	duplicate := client.Intake(finance, "ledger", "INV-1007")
	l.save(invoice(8, "OPEN", `, "replaces": `+linkTo(duplicate, 0, "Sent twice")))
	l.delete(duplicate, "a duplicate of INV-1008")

	l.save(client.Intake(finance, "contracts", "salary-bands"), &repov2.Document{
		SearchMetadata: &repov2.SearchMetadata{Title: "Salary bands", DocumentType: "policy", Body: "Only editors may read this."},
		Ownership:      &repov2.Ownership{AccessRules: usualRules[1:]},
	})
	l.wait()
	l.note(l.Lifecycle.PlaceHold(l.ctx, &docketv1.PlaceHoldRequest{
		AccountId: finance, Name: "audit-2026", Reason: "The yearly audit is open", Target: &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Address{Address: contract}},
	}))

	broken := l.request(client.Intake(finance, "ledger", "INV-0"), &repov2.Document{StructuredData: l.typed("Invoice", `"number": "0", "currency": "euros"`)})
	broken.OperationId = mark + "rejected"
	if _, err := l.Save(l.ctx, broken); client.Failure(err).GetReason() != repov2.Reason_VALIDATION_FAILED {
		l.note(nil, err)
	}
}
