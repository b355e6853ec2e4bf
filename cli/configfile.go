package cli

import (
	"bytes"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/partmap/partmap/config"
)

const maxConfigBytes = 1 << 20

// readConfigFile gives its values to the flags that neither the command line nor a variable has set.
func readConfigFile(path string, flags *pflag.FlagSet) error {
	file, err := os.Open(path)
	if err != nil {
		return usageErrorf("--config: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return usageErrorf("--config: %w", err)
	}
	if len(data) > maxConfigBytes {
		return usageErrorf("--config: %s is larger than %d MiB; give a YAML file of settings", path, maxConfigBytes>>20)
	}
	var keys []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "config" && flag.Name != "help" {
			keys = append(keys, flag.Name)
		}
	})
	entries, err := config.ParseFile(bytes.NewReader(data), keys)
	if err != nil {
		return usageErrorf("%s: %w", path, err)
	}
	for _, entry := range entries {
		if flags.Changed(entry.Key) {
			continue
		}
		if err := flags.Set(entry.Key, entry.Value); err != nil {
			return usageErrorf("%s: line %d: %w", path, entry.Line, err)
		}
	}
	return nil
}
