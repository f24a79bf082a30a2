package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docket/docket/client"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func grantCommand() *cobra.Command {
	var req docketv1.CreateGrantRequest
	add := command("add NAME", "Let a principal write as a pipeline step", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		req.AccountId, req.Principal, req.ModuleId = c.account, args[0], cmp.Or(req.GetModuleId(), req.GetGraphAddressId())
		if req.GetGraphId() == "" || req.GetModuleId() == "" {
			return errors.New("a grant needs --graph, and --node or --module")
		}
		reply, err := c.Grants.CreateGrant(ctx, &req)
		if err != nil {
			return err
		}
		return c.print(reply, grantText(reply.GetGrant(), "  "))
	})
	add.Flags().StringVar(&req.GraphId, "graph", "", "the graph that it may write in")
	add.Flags().StringVar(&req.GraphAddressId, "node", "", "the one node that it may write at (default: any)")
	add.Flags().StringVar(&req.ModuleId, "module", "", "the step that it writes as (default: the one named for --node)")
	add.Flags().BoolVar(&req.AllowCreate, "create", false, "let it create documents, and not only revise them")

	var revoked bool
	ls := command("ls", "List the writer grants", 0, onAccount, func(ctx context.Context, c *call, _ []string) error {
		grants := client.Pages(func(token string) ([]*docketv1.Grant, string, error) {
			page, err := c.Grants.ListGrants(ctx, &docketv1.ListGrantsRequest{AccountId: c.account, IncludeRevoked: revoked, PageToken: token})
			return page.GetGrants(), page.GetNextPageToken(), err
		})
		return list(c, "GRANT\tPRINCIPAL\tFOR\tMAY\tSTATE", grants, func(g *docketv1.Grant) string { return grantText(g, "\t") })
	})
	ls.Flags().BoolVar(&revoked, "all", false, "list revoked grants too")
	return group("grant", "Give, list and revoke writer grants", add, ls, command("revoke ID", "Revoke a step's grant", 1, onAccount, revokeGrant))
}

func revokeGrant(ctx context.Context, c *call, args []string) error {
	reply, err := c.Grants.RevokeGrant(ctx, &docketv1.RevokeGrantRequest{AccountId: c.account, GrantId: args[0]})
	if err != nil {
		return err
	}
	return c.print(reply, grantText(reply.GetGrant(), "  "))
}

func grantText(g *docketv1.Grant, separator string) string {
	owner, may, state := datasourceText(g.GetGraphAddressId(), g.GetConnectorId()), "revise", "in force"
	if g.GetModuleId() != "" {
		owner = fmt.Sprintf("step %s in graph %s at %s", plain(g.GetModuleId()), plain(g.GetGraphId()), cmp.Or(plain(g.GetGraphAddressId()), "any node"))
	}
	if g.GetAllowCreate() {
		may = "create and revise"
	}
	if g.GetRevokedAt() != nil {
		state = "revoked " + when(g.GetRevokedAt())
	}
	return strings.Join([]string{g.GetGrantId(), plain(g.GetPrincipal()), owner, may, state}, separator)
}

func datasourceText(datasource, connector string) string {
	return strings.TrimSuffix("datasource "+plain(datasource)+", connector "+plain(connector), ", connector ")
}
