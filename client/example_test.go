package client_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func connect() (*client.Client, string) {
	config, err := client.ConfigFromEnv()
	check(err)
	docket, err := client.New(config)
	check(err)
	return docket, config.Account
}

func ExampleClient_Save() {
	docket, account := connect()
	defer docket.Close()
	ctx := context.Background()

	req := &repov2.SaveDocumentRequest{
		Target:   &repov2.SaveDocumentRequest_Address{Address: client.Intake(account, "notes", "tides")},
		Expected: client.Expect(0),
		Writes: []*repov2.PartWrite{{
			Selector: &repov2.PartSelector{Part: repov2.DocumentPart_DOCUMENT_PART_CORE},
			Action:   repov2.WriteAction_WRITE_ACTION_PUT,
		}},
		Document: &repov2.Document{DocId: "tides", SearchMetadata: &repov2.SearchMetadata{Title: "Tides"}},
	}
	// The first call gives the request an operation id, so the second is a retry.
	for range 2 {
		saved, err := docket.Save(ctx, req)
		check(err)
		fmt.Println(saved.GetAccession().GetRevision(), saved.GetReplayed())
	}

	// Under a new id it is a second create, which conflicts.
	req.OperationId = ""
	_, err := docket.Save(ctx, req)
	fmt.Println(client.Failure(err).GetReason(), client.Failure(err).GetCurrentRevision())
	// Output:
	// 1 false
	// 1 true
	// REVISION_CONFLICT 1
}

func ExampleClient_PutFile() {
	docket, account := connect()
	defer docket.Close()
	ctx, address := context.Background(), client.Intake(account, "files", "greeting.txt")

	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "greeting.txt")
	for _, content := range []string{"hello\n", "hello\n", "goodbye\n"} {
		check(os.WriteFile(path, []byte(content), 0o600))
		file, err := os.Open(path)
		check(err)
		saved, err := docket.PutFile(ctx, address, file, client.PutOptions{Title: "A greeting"})
		check(err)
		check(file.Close())
		fmt.Println(saved.GetAccession().GetRevision(), saved.GetUnchanged())
	}

	for accession, err := range docket.Revisions(ctx, address) {
		check(err)
		_, err = docket.Download(ctx, &repov2.ReadBlobRequest{Address: address, Revision: accession.GetRevision()}, os.Stdout, nil)
		check(err)
	}
	// Output:
	// 1 false
	// 1 true
	// 2 false
	// goodbye
	// hello
}
