package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func saveCommand() *cobra.Command {
	cmd := command("save FILE", `Run saves written as protobuf JSON, from a file or standard input ("-")`, 1, onStore, func(ctx context.Context, c *call, args []string) error {
		file, err := openInput(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		return c.saveAll(ctx, args[0], transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	})
	cmd.Long = "Runs SaveDocumentRequests in order. They may follow one another, or stand in an array.\n" +
		"An Any may hold any type that the account has registered. One save's failure does not stop the rest."
	return cmd
}

// started is a save that is under way, or else why it could not start.
type started struct {
	line    int
	pending *client.Pending
	err     error
}

func (c *call) saveAll(ctx context.Context, name string, in io.Reader) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var (
		saves            = make(chan started, 2048)
		notJSON, stopped error
		count, failed    int
	)
	go func() {
		saver, types := c.NewSaver(ctx), map[string]*client.Types{}
		defer saver.Close()
		defer close(saves)
		for value, err := range jsonValues(in) {
			if err != nil {
				notJSON = fmt.Errorf("%s:%d: the save that starts here is not valid JSON, so neither it nor any later one was run: %w", name, value.line, err)
				return
			}
			next := started{line: value.line}
			var req *repov2.SaveDocumentRequest
			if req, next.err = c.parseSave(ctx, value.raw, types); next.err == nil {
				next.pending = saver.Start(ctx, req)
			}
			if saves <- next; reading.Err() != nil {
				return
			}
		}
	}()
	for save := range saves {
		count++
		switch err := c.finishSave(ctx, save); {
		case hopeless(err):
			stop() // those under way are still reported, since they may have committed
			stopped = cmp.Or(stopped, fmt.Errorf("%s:%d: %w", name, save.line, err))
		case err != nil:
			failed++
			c.report(fmt.Errorf("%s:%d: %w", name, save.line, err))
		}
	}
	switch {
	case cmp.Or(stopped, notJSON, ctx.Err()) != nil:
		return cmp.Or(stopped, notJSON, ctx.Err())
	case count == 0:
		return fmt.Errorf("%s holds no save", name)
	case failed > 0:
		return fmt.Errorf("%d of %d saves failed", failed, count)
	}
	return nil
}

func (c *call) finishSave(ctx context.Context, save started) error {
	if save.err != nil {
		return save.err
	}
	saved, err := save.pending.Wait(ctx)
	if err != nil {
		return err
	}
	return c.print(saved, receiptText("saved", saved)+"  "+verdictText(saved.GetAccession()))
}

func (c *call) parseSave(ctx context.Context, raw []byte, types map[string]*client.Types) (*repov2.SaveDocumentRequest, error) {
	account := accountOf(raw)
	if account == "" {
		return nil, errors.New("a save is an object that names its account, in document.ownership.account_id or address.account_id")
	}
	if types[account] == nil {
		types[account] = c.NewestTypes(ctx, account)
	}
	req := &repov2.SaveDocumentRequest{}
	if err := (protojson.UnmarshalOptions{Resolver: types[account]}).Unmarshal(raw, req); err != nil {
		return nil, fmt.Errorf("in the save that starts here: %w", err)
	}
	return req, nil
}

// accountOf finds a save's account, whose types it takes to parse the rest.
func accountOf(raw []byte) string {
	type owned struct {
		Proto string `json:"account_id"`
		JSON  string `json:"accountId"`
	}
	var save struct {
		Address  owned
		Document struct{ Ownership owned }
	}
	_ = json.Unmarshal(raw, &save) // protojson words the errors
	return cmp.Or(save.Address.Proto, save.Address.JSON, save.Document.Ownership.Proto, save.Document.Ownership.JSON)
}

type jsonValue struct {
	raw  json.RawMessage
	line int
}

// jsonValues yields the values of a stream, or the elements of those that are arrays, with the line where each starts.
func jsonValues(in io.Reader) iter.Seq2[jsonValue, error] {
	return func(yield func(jsonValue, error) bool) {
		var (
			unseen bytes.Buffer
			seen   int64
		)
		decoder, line := json.NewDecoder(io.TeeReader(in, &unseen)), 1
		// advance counts the lines up to an offset.
		advance := func(offset int64) {
			line, seen = line+bytes.Count(unseen.Next(int(offset-seen)), []byte("\n")), offset
		}
		for inArray := false; ; {
			more := decoder.More()
			advance(decoder.InputOffset())
			var (
				value jsonValue
				err   error
			)
			if !more || (!inArray && unseen.Bytes()[0] == '[') {
				if _, err = decoder.Token(); err == nil {
					inArray = more
					continue
				}
				if errors.Is(err, io.EOF) && !inArray {
					return
				}
			} else if err = decoder.Decode(&value.raw); err == nil {
				advance(decoder.InputOffset() - int64(len(value.raw)))
			}
			if value.line = line; !yield(value, err) || err != nil {
				return
			}
		}
	}
}
