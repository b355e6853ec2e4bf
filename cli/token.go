package cli

import (
	"github.com/spf13/cobra"

	"github.com/partmap/partmap/auth"
)

func newTokenCommand() *cobra.Command {
	return newGroup("token", "Make the tokens that clients present", newTokenCreateCommand())
}

func newTokenCreateCommand() *cobra.Command {
	var authFile string
	var token auth.Token
	cmd := &cobra.Command{
		Use:   "create NAME --auth-file FILE",
		Short: "Add a token to a file, and print its secret",
		Long: "Add a token to the file, which is created if need be, and print its secret. The file keeps\n" +
			"only a hash, so the secret is shown this once. Nodes notice a change to their --auth-file\n" +
			"by themselves; each needs a copy. To withdraw a token, delete it from the file.",
		Example: "  partmap token create ops --role admin --auth-file tokens > ops.token\n" +
			"  partmap token create router --maps orders,users --auth-file tokens > router.token",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if authFile == "" {
				return usageErrorf("give --auth-file, the file that the nodes read their tokens from")
			}
			if cmd.Flags().Changed("maps") && len(token.Maps) == 0 {
				return usageErrorf("--maps is empty; name the maps, or leave it out to allow them all")
			}
			token.Name = args[0]
			secret, err := auth.Create(authFile, token)
			if err != nil {
				return err
			}
			out := newPrinter(cmd, false)
			out.Remark("added %s, with the role %s, to %s; its secret is shown only this once", token.Name, token.Role, authFile)
			if token.Role == auth.Backup {
				out.Remark("a node of the first release refuses a file with this role, so upgrade the nodes before you copy it to them")
			}
			return out.Result(nil, "%s", secret)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&authFile, "auth-file", "", "the `FILE` of tokens")
	flags.StringVar((*string)(&token.Role), "role", string(auth.Read), "its `ROLE`: read, write or admin, or backup, which can do nothing else")
	flags.StringSliceVar(&token.Maps, "maps", nil, "limit it to these `MAPS`, separated by commas")
	return cmd
}
