// Command pipeline takes text files in, and has three steps parse, chunk and embed them. Run it again,
// and only what has changed is done again. It finds its store as the docket command does.
//
//	go run ./examples/pipeline README.md LICENSE
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const datasource = "pipeline"

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, paths []string) error {
	config, err := client.ConfigFromEnv()
	if err != nil {
		return err
	}
	docket, err := client.New(config)
	if err != nil {
		return err
	}
	defer docket.Close()
	for _, path := range paths {
		if err := intake(ctx, docket, client.Intake(config.Account, datasource, filepath.Base(path)), path); err != nil {
			return err
		}
	}
	for i := range steps {
		done, err := work(ctx, docket, config.Account, steps[i], steps[i+1:])
		if err != nil {
			return fmt.Errorf("%s: %w", steps[i].name, err)
		}
		fmt.Printf("%s: %d\n", steps[i].name, done)
	}
	return nil
}

func intake(ctx context.Context, docket *client.Client, address *repov2.NodeAddress, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = docket.PutFile(ctx, address, file, client.PutOptions{Title: address.GetDocId()})
	return err
}

// work runs a step on each document that lacks its part, or whose file is newer than that. It says how many it saved.
func work(ctx context.Context, docket *client.Client, account string, s step, later []step) (done int, _ error) {
	saver := docket.NewSaver(ctx)
	defer saver.Close()
	var started []*client.Pending
	todo := &repov2.ListDocumentsRequest{AccountId: account, DatasourceId: datasource, Filter: &repov2.DocumentFilter{NeedsPart: s.part}}
	for row, err := range docket.List(ctx, todo) {
		var save *repov2.SaveDocumentRequest
		if err == nil {
			save, err = prepare(ctx, docket, row, s, later)
		}
		if err != nil {
			return 0, err
		}
		started = append(started, saver.Start(ctx, save))
	}
	for _, pending := range started {
		// After a conflict the document still needs the part, so the next run finds it.
		if _, err := pending.Wait(ctx); err == nil {
			done++
		} else if client.Failure(err).GetReason() != repov2.Reason_REVISION_CONFLICT {
			return done, err
		}
	}
	return done, nil
}

// prepare returns a save with the step's part and no other content. What later steps made of the old part no longer fits, so it marks that deleted.
func prepare(ctx context.Context, docket *client.Client, row *repov2.ListedDocument, s step, later []step) (*repov2.SaveDocumentRequest, error) {
	doc, err := s.make(ctx, input{docket, row})
	if err != nil {
		return nil, err
	}
	manifest, err := docket.Manifest(ctx, row.GetAddress(), row.GetRevision())
	if err != nil {
		return nil, err
	}
	doc.DocId = row.GetAddress().GetDocId()
	save := &repov2.SaveDocumentRequest{
		Target: &repov2.SaveDocumentRequest_Address{Address: row.GetAddress()}, Expected: client.Expect(row.GetRevision()), Document: doc,
		Owner:  &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: s.name}}},
		Writes: []*repov2.PartWrite{{Selector: s.part, Action: repov2.WriteAction_WRITE_ACTION_PUT}},
	}
	for _, next := range later {
		if slices.ContainsFunc(manifest.GetParts(), func(part *repov2.PartEntry) bool { return proto.Equal(part.GetSelector(), next.part) }) {
			save.Writes = append(save.Writes, &repov2.PartWrite{Selector: next.part, Action: repov2.WriteAction_WRITE_ACTION_DELETED, Reason: "its source has changed"})
		}
	}
	return save, nil
}
