// Package metrics describes a running server to Prometheus. No label holds an id or any other text of a user's.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/stemma-store/stemma/store"
)

// noMode stands for the resume mode of a turn that gave none.
const noMode = "none"

// Metrics is told of this process's requests and commits. It learns of turns
// and fires from the feed, so it counts those of every process.
type Metrics struct {
	registry *prometheus.Registry

	requests, turns, failures, fires *prometheus.CounterVec
	latency                          *prometheus.HistogramVec
	batch, lag                       prometheus.Histogram

	databaseBytes, walBytes, runningTurns, overdue prometheus.Gauge

	mu       sync.Mutex
	position string // in the feed
}

// New returns metrics that are all zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("stemma_", registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge {
		return add.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m := &Metrics{
		registry: registry,
		requests: counter("requests_total", "HTTP requests answered.", "operation", "status"),
		turns:    counter("turns_total", "Turns ended, in any process.", "resume_mode", "outcome"),
		failures: counter("turn_failures_total", "Turns failed, in any process.", "failure"),
		fires:    counter("fires_total", "Cron fires ended, in any process.", "state"),
		latency: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "request_duration_seconds", Help: "Time taken to answer an HTTP request.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 30, 120},
		}, []string{"operation"}),
		batch: add.NewHistogram(prometheus.HistogramOpts{
			Name: "commit_batch_size", Help: "Writes that shared one commit.", Buckets: prometheus.ExponentialBuckets(1, 2, 10),
		}),
		lag: add.NewHistogram(prometheus.HistogramOpts{
			Name: "fire_lag_seconds", Help: "Time from a fire's scheduled time to its last claim.",
			Buckets: []float64{.1, .5, 1, 5, 15, 60, 300, 900, 3600, 86400},
		}),
		databaseBytes: gauge("database_bytes", "Size of the database file."),
		walBytes:      gauge("wal_bytes", "Size of the write-ahead log."),
		runningTurns:  gauge("running_turns", "Turns that hold a lease."),
		overdue:       gauge("fire_overdue_seconds", "How long the longest-due fire has waited to be claimed."),
	}
	// Prometheus sees no increase in a series that starts at 1, so each starts at 0.
	for _, mode := range []store.ResumeMode{store.ResumeNew, store.ResumeNative, store.ResumeRebuilt, store.ResumeInjected, noMode} {
		for _, outcome := range []store.TurnOutcome{store.TurnDone, store.TurnFailed, store.TurnInterrupted} {
			m.turns.WithLabelValues(string(mode), string(outcome))
		}
	}
	for _, failure := range []store.Failure{
		store.FailureAuthExpired, store.FailureRateLimited, store.FailureAgentUnavailable, store.FailureContextFull, store.FailureAgentFailed,
	} {
		m.failures.WithLabelValues(string(failure))
	}
	for _, state := range []store.FireState{store.FireDone, store.FireFailed, store.FireSkipped} {
		m.fires.WithLabelValues(string(state))
	}
	return m
}

// ObserveCommit is for [store.Options.OnCommit].
func (m *Metrics) ObserveCommit(writes int) { m.batch.Observe(float64(writes)) }

// ObserveRequest counts a request under its route's pattern.
func (m *Metrics) ObserveRequest(operation string, status int, took time.Duration) {
	m.requests.WithLabelValues(operation, strconv.Itoa(status)).Inc()
	m.latency.WithLabelValues(operation).Observe(took.Seconds())
}

// Handler serves the metrics as they are at each request.
func (m *Metrics) Handler(s *store.Store) http.Handler {
	serve := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := s.Status(r.Context())
		if err := errors.Join(err, m.CatchUp(r.Context(), s)); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		m.databaseBytes.Set(float64(status.DatabaseBytes))
		m.walBytes.Set(float64(status.WALBytes))
		m.runningTurns.Set(float64(status.RunningTurns))
		m.overdue.Set(status.FireOverdue.Seconds())
		serve.ServeHTTP(w, r)
	})
}

// CatchUp counts the turns and fires that have ended since it was last called.
// Call it at the start and every few seconds, as the feed keeps only so much.
func (m *Metrics) CatchUp(ctx context.Context, s *store.Store) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		page, err := s.ReadFeed(ctx, store.FeedParams{After: m.position, Kinds: []store.EventKind{store.EventTurnEnded, store.EventFireEnded}}, 0)
		if errors.Is(err, store.ErrFellBehind) {
			m.position = store.FeedOldest
			continue
		} else if err != nil {
			return err
		}
		for _, item := range page.Items {
			if item.Event.Kind == store.EventFireEnded {
				m.countFire(item)
			} else if err := m.countTurn(ctx, s, item.Event); err != nil {
				return err
			}
			m.position = item.Position
		}
		m.position = page.Next
		if len(page.Items) == 0 {
			return nil
		}
	}
}

func (m *Metrics) countTurn(ctx context.Context, s *store.Store, ended store.Event) error {
	turn, err := s.Turn(ctx, ended.SubjectID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	// A turn that has been taken again, or deleted, no longer says how this attempt resumed.
	if turn.ResumeMode == "" || string(turn.Outcome) != ended.New {
		turn.ResumeMode = noMode
	}
	m.turns.WithLabelValues(string(turn.ResumeMode), ended.New).Inc()
	if ended.New == string(store.TurnFailed) {
		m.failures.WithLabelValues(cmp.Or(ended.Reason, string(store.FailureAgentFailed))).Inc()
	}
	return nil
}

func (m *Metrics) countFire(ended store.FeedItem) {
	m.fires.WithLabelValues(ended.Event.New).Inc()
	if f := ended.Fire; f != nil && !f.ClaimedAt.IsZero() {
		m.lag.Observe(f.ClaimedAt.Sub(f.ScheduledAt).Seconds())
	}
}
