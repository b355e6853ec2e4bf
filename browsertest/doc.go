// Package browsertest tests the dashboard and the playground in headless
// Chromium, against real nodes. It stands apart so that no other test links the
// browser's driver. It holds only tests, and is not promised to other Go programs.
package browsertest
