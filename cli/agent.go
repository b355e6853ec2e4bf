package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/internal/cli/contexts"
	"github.com/partmap/partmap/internal/sidecar/agent"
	"github.com/partmap/partmap/internal/sidecar/relay"
)

func newAgentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent --name SERVER --listen HOST:PORT --app HOST:PORT --key WHERE [-- COMMAND [ARGUMENT...]]",
		Short: "Make an HTTP app in any language one server of a map",
		Long: "Stand in front of one HTTP app, hold its server's lease, and pass on only the requests whose keys it may\n" +
			"serve, with Partmap-Partition and Partmap-Epoch. On SIGTERM, hand its partitions over, and then stop.\n\n" +
			"Given a command, it runs the app, and exits as the app did if that ends by itself.",
		Example: "  partmap agent --map orders --name s4 --listen 127.0.0.1:9004 --app 127.0.0.1:8004 --key path:2 --hooks /shard -- python3 app.py",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.New("put -- before the app's command")
			}
			return nil
		},
	}
	settings, flags := agent.Config{Timeouts: agent.DefaultTimeouts()}, cmd.Flags()
	server, timeouts := &settings.Server, &settings.Timeouts
	flags.StringVar(&server.Name, "name", "", "the name of this `SERVER`")
	advertise := flags.String("advertise", "", "the `HOST:PORT` at which proxies reach it (default: from --listen)")
	flags.StringVar(&server.Zone, "zone", "", "the server's `ZONE`")
	flags.Float64Var(&server.Weight, "weight", 0, "the server's `WEIGHT` (default: as registered, or 1)")
	flags.DurationVar(&server.TTL, "ttl", api.DefaultTTL, "how long it may go unheard before its partitions fail over")
	flags.StringVar(&settings.App, "app", "", "the `HOST:PORT` at which the app listens")
	flags.StringVar(&settings.Hooks, "hooks", "", "the `PATH` under which the app takes prepare, serve, release, follow and unfollow")
	flags.BoolVar(&settings.Ranges, "ranges", false, "the app keeps its state and its fences by key, so its partitions may be split, merged and grown")
	flags.StringVar(&settings.Health, "health", "", "a `PATH` at which a healthy app answers 2xx (default: it only has to take a connection)")
	flags.DurationVar(&timeouts.Hook, "hook-timeout", timeouts.Hook, "how long a hook may take before it is tried again")
	flags.DurationVar(&timeouts.Health, "health-timeout", timeouts.Health, "how long the app may fail its health check before the lease is given up")
	flags.DurationVar(&timeouts.Drain, "drain-timeout", timeouts.Drain, "how long a release waits for the requests under way")
	flags.DurationVar(&timeouts.StreamDrain, "stream-drain-timeout", timeouts.StreamDrain, "how long it waits for WebSockets and event streams")
	flags.DurationVar(&timeouts.Leave, "leave-timeout", timeouts.Leave, "how long it waits after SIGTERM for its partitions to be handed over")
	flags.DurationVar(&timeouts.Stop, "stop-timeout", timeouts.Stop, "how long the command then has between SIGTERM and SIGKILL")
	mustGive(cmd, "name", "app")
	return withSidecar(cmd, func(c connection, front relay.Config, args []string) error {
		settings.Config, settings.Map = front, c.mapName
		if err := resolveAgent(&settings, *advertise, flags.Lookup("listen").Value.String()); err != nil {
			return usageError{err}
		}
		if len(args) > 0 {
			if _, err := exec.LookPath(args[0]); err != nil {
				return usageError{err}
			}
			settings.Command = exec.Command(args[0], args[1:]...)
			settings.Command.Stdout, settings.Command.Stderr, settings.Command.Env = c.Stdout, c.Stderr, appEnvironment(flags, c.context)
		}
		return agent.Run(cmd.Context(), c.Client, settings)
	})
}

var (
	hooksPath  = regexp.MustCompile(`^(/\.?[\w~-]+(\.[\w~-]+)*)+/?$`)
	healthPath = regexp.MustCompile(`^/[\w~./?=&:,+-]*$`)
)

// resolveAgent checks the agent's own flags, and works out its address.
func resolveAgent(settings *agent.Config, advertise, listenFlag string) error {
	if err := cmp.Or(api.CheckName("server", settings.Server.Name), api.LeaseRequest{TTL: api.Duration(settings.Server.TTL)}.Check()); err != nil {
		return err
	}
	if settings.Hooks != "" && !hooksPath.MatchString(settings.Hooks) {
		return fmt.Errorf("--hooks is %q; give a plain path that callers do not need, such as /shard", settings.Hooks)
	}
	if settings.Health != "" && !healthPath.MatchString(settings.Health) {
		return fmt.Errorf("--health is %q; give a plain path, such as /healthz", settings.Health)
	}
	app, appErr := config.ParseAddress("--app", settings.App)
	listen, listenErr := config.ParseAddress("--listen", listenFlag)
	if err := cmp.Or(appErr, listenErr); err != nil {
		return err
	}
	listen.Port = uint16(settings.Ports.Main.Addr().(*net.TCPAddr).Port) // the flag may have said 0
	if app.Port == 0 || app == listen || app.Port == listen.Port && app.Loopback() && !listen.Loopback() {
		return fmt.Errorf("--app is %s, and --listen %s; give the app a port of its own", app, listen)
	}
	address, err := config.Advertised(advertise, listen)
	settings.App, settings.Server.Address = app.String(), address.String()
	return err
}

// appEnvironment leaves out the variables of the agent's flags, but for those that find
// the map. A partmap command in the app would take the agent's token, --ttl or --listen for its own.
func appEnvironment(flags *pflag.FlagSet, context contexts.Context) []string {
	environment := os.Environ()
	flags.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"endpoints", "map", "ca-file"}, flag.Name) {
			environment = slices.DeleteFunc(environment, func(entry string) bool { return strings.HasPrefix(entry, variableOf(flag.Name)+"=") })
		}
	})
	if context.Name != "" { // its name would give the app the token too
		environment = append(environment, variableOf("endpoints")+"="+strings.Join(context.Endpoints, ","), variableOf("ca-file")+"="+context.CAFile)
	}
	return environment
}
