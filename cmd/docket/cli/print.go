package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
)

// print shows a reply: as one line of JSON, or else as the text for a person.
func (c *call) print(reply proto.Message, text string) error {
	if c.json {
		encoded, err := jsonOptions(c.types).Marshal(reply)
		if err != nil {
			return err
		}
		// protojson varies its spaces on purpose.
		var line bytes.Buffer
		if err := json.Compact(&line, encoded); err != nil {
			return err
		}
		text = line.String()
	}
	c.output.Lock()
	defer c.output.Unlock()
	_, err := fmt.Fprintln(c.out, text)
	return err
}

func jsonOptions(types *client.Types) protojson.MarshalOptions {
	options := protojson.MarshalOptions{UseProtoNames: true}
	if types != nil {
		options.Resolver = types
	}
	return options
}

// printTable is print for a text whose tab-separated cells line up.
func (c *call) printTable(reply proto.Message, write func(io.Writer)) error {
	var text strings.Builder
	table := newTable(&text)
	write(table)
	return cmp.Or(table.Flush(), c.print(reply, strings.TrimRight(text.String(), "\n")))
}

func rowsOf[Row any](rows ...Row) iter.Seq2[Row, error] {
	return client.Pages(func(string) ([]Row, string, error) { return rows, "", nil })
}

// list prints rows as a table with tab-separated cells, or as lines of JSON.
func list[Row proto.Message](c *call, heading string, rows iter.Seq2[Row, error], cells func(Row) string) error {
	// Cells line up within a block of rows, so that a long listing neither waits for its end nor is held in memory.
	const block = 1000
	buffer, count := bufio.NewWriter(c.out), 0
	table := newTable(buffer)
	if c.out = table; c.json {
		c.out = buffer
	}
	flush := func() error { return errors.Join(table.Flush(), buffer.Flush()) }
	for row, err := range rows {
		if err == nil && !c.json && heading != "" {
			_, err = fmt.Fprintln(table, heading)
			heading = ""
		}
		if err == nil {
			err = c.print(row, cells(row))
		}
		if count++; err == nil && count%block == 0 {
			err = flush()
		}
		if err != nil {
			return errors.Join(err, flush())
		}
	}
	return flush()
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }
