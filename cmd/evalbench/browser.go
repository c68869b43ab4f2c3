package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"evalboard/app/stats"
)

// firstRow answers with the time by which the page was painted and had a run's row, and with the script bytes that
// it went on to load. A row that came with the document is timed by its parsing, and one that a script made by polling.
const firstRow = `(async () => {
	const pause = ms => new Promise(go => setTimeout(go, ms));
	let shown = performance.getEntriesByType("navigation")[0].domInteractive;
	for (; !document.querySelector('tbody a[href^="/runs/"], .ag-row a[href*="/runs/"]'); shown = performance.now()) await pause(10);
	while (document.body.dataset.echarts && !document.querySelector("canvas, [_echarts_instance_]")) await pause(20);
	await pause(1000);
	const paint = performance.getEntriesByName("first-contentful-paint")[0].startTime;
	const scripts = performance.getEntriesByType("resource").filter(r => r.name.includes(".js"));
	return [Math.max(paint, shown), scripts.reduce((n, r) => n + r.encodedBodySize, 0)];
})()`

// measureFirstRow opens Run History, and MLflow's list of runs if it has an address.
func (s *server) measureFirstRow(mlflow string) {
	figure := timeFirstRow(s.URL+"/runs", network.Headers{"Authorization": "Bearer " + s.Token})
	if mlflow != "" {
		figure += "; MLflow " + timeFirstRow(mlflow+"/#/experiments/0/runs", network.Headers{})
	}
	row("First run row visible, empty cache", "%s", figure)
}

// timeFirstRow opens a list in a running Chromium, with its cache off.
func timeFirstRow(address string, headers network.Headers) string {
	browser, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	browser, cancel = chromedp.NewExecAllocator(browser,
		append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1280, 1400), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer cancel()
	tab, cancel := chromedp.NewContext(browser)
	defer cancel()
	check(chromedp.Do(tab))
	must(chromedp.Call(tab, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: headers}))
	must(chromedp.Call(tab, network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: true}))
	var times []float64
	var script float64
	for range 7 {
		check(chromedp.Do(tab, chromedp.Navigate("about:blank"), chromedp.Navigate(address)))
		figures := must(chromedp.Run(tab, chromedp.Evaluate[[]float64](firstRow, chromedp.EvalAwaitPromise)))
		times = append(times, figures[0])
		script = figures[1]
	}
	return fmt.Sprintf("%.0f ms, with %.0f KB of script", stats.SpreadOf(times).Median, script/1000)
}
