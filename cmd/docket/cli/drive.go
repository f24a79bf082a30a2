package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const driveTypePrefix = "DRIVE_TYPE_"

func driveCommand() *cobra.Command {
	return group("drive", "Create and list an account's drives", createDriveCommand(),
		command("show NAME", "Show a drive", 1, onAccount, showDrive),
		command("ls", "List the drives", 0, onAccount, listDrives))
}

func createDriveCommand() *cobra.Command {
	var (
		req             repov2.CreateDriveRequest
		kind, threshold string
	)
	cmd := command("create NAME", "Create a drive", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		req.AccountId, req.Name, req.DriveType = c.account, args[0], repov2.DriveType(repov2.DriveType_value[driveTypePrefix+strings.ToUpper(kind)])
		if req.GetDriveType() == repov2.DriveType_DRIVE_TYPE_UNSPECIFIED {
			return fmt.Errorf("--type: %q is none of intake, pipeline and custom", kind)
		}
		if threshold != "" {
			bytes, err := humanize.ParseBytes(threshold)
			if err != nil || bytes > math.MaxInt64 {
				return fmt.Errorf("--inline-threshold: %q is not a size like 0, 65536 or 64KiB", threshold)
			}
			req.InlineThresholdBytes = new(int64(bytes))
		}
		reply, err := c.Drives.CreateDrive(ctx, &req)
		if err != nil {
			return err
		}
		return c.print(reply, driveText(reply.GetDrive()))
	})
	flags := cmd.Flags()
	flags.StringVar(&kind, "type", "custom", "intake or pipeline, which takes over the saves there that name no drive; or custom")
	flags.StringVar(&req.Stack, "stack", "", "s3, file or postgres (default: s3 with any S3 flag, or else the host's)")
	flags.StringVar(&threshold, "inline-threshold", "", "the `size` up to which objects are kept in Postgres (default: the host's)")
	flags.StringVar(&req.Prefix, "prefix", "", "what each key begins with (default: the drive's id)")
	flags.StringVar(&req.Bucket, "bucket", "", "an S3 bucket that exists (default: the host's)")
	flags.StringVar(&req.Region, "region", "", "the S3 region (default: the host's)")
	flags.StringVar(&req.Endpoint, "endpoint", "", "the S3 server's `URL` (default: the host's)")
	flags.StringVar(&req.CredentialsRef, "credentials-ref", "", "profile:NAME or env:PREFIX, which each host resolves (default: the host's own keys)")
	return cmd
}

func showDrive(ctx context.Context, c *call, args []string) error {
	reply, err := c.Drives.GetDrive(ctx, &repov2.GetDriveRequest{AccountId: c.account, Name: args[0]})
	if err != nil {
		return err
	}
	return c.print(reply, driveText(reply.GetDrive()))
}

func listDrives(ctx context.Context, c *call, _ []string) error {
	drives := client.Pages(func(token string) ([]*repov2.Drive, string, error) {
		page, err := c.Drives.ListDrives(ctx, &repov2.ListDrivesRequest{AccountId: c.account, PageToken: token})
		return page.GetDrives(), page.GetNextPageToken(), err
	})
	return list(c, "DRIVE\tTYPE\tSTACK\tINLINE\tBUCKET", drives, func(d *repov2.Drive) string {
		return strings.Join([]string{plain(d.GetName()), driveTypeText(d), stackText(d), size(d.GetInlineThresholdBytes()), cmp.Or(d.GetBucket(), "-")}, "\t")
	})
}

// stackText is the id for the operator, and the kind for others.
func stackText(d *repov2.Drive) string { return cmp.Or(d.GetStackId(), d.GetStack()) }

func driveTypeText(d *repov2.Drive) string {
	text := strings.ToLower(strings.TrimPrefix(d.GetDriveType().String(), driveTypePrefix))
	if d.GetIsDefault() {
		text += " (default)"
	}
	return text
}

func driveText(d *repov2.Drive) string {
	stack := stackText(d)
	if d.GetFollowsHost() {
		stack += " (the host's)"
	}
	var lines []string
	for _, field := range [][2]string{
		{"Drive", d.GetName()}, {"Id", d.GetDriveId()}, {"Type", driveTypeText(d)}, {"Stack", stack},
		{"Inline up to", size(d.GetInlineThresholdBytes())}, {"Bucket", d.GetBucket()}, {"Prefix", d.GetPrefix()},
		{"Region", d.GetRegion()}, {"Endpoint", d.GetEndpoint()}, {"Credentials", d.GetCredentialsRef()}, {"Created", when(d.GetCreatedAt())},
	} {
		if field[1] != "" {
			lines = append(lines, fmt.Sprintf("%-13s %s", field[0], plain(field[1])))
		}
	}
	return strings.Join(lines, "\n")
}
