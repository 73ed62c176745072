// Package console tests the web console in Chromium, against real brokers.
//
// The Go tests set brokers up and check them with real clients. What happens in
// the browser is written as steps in testdata/steps, which playwright-core plays.
// The tests have the tag interop, and need chromium-headless-shell or chromium,
// node, and `npm ci` to have run in testdata.
package console
