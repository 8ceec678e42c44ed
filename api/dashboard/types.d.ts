// What the dashboard reads of the API's answers. /openapi.json is the full description.

/** JSON whose shape is the user's, such as a job's request. */
type Json = any;
type JsonObject = Record<string, Json>;
type Interval = [number, number];
type Column = (number | null)[];

/** Strings and numbers become text nodes; the other plain values are left out. */
type Child = Node | string | number | boolean | null | undefined | Child[];

type State = "queued" | "running" | "done" | "failed" | "cancelled";
type Verdict = "faster" | "slower" | "same" | "unsure";
type Tone = "good" | "bad" | "warn" | "active" | "plain";

interface Daemon { version: string; board: string; hub: boolean; read_only: boolean }
interface Progress { phase: string; done: number; total: number }
interface Warning { code: string; detail: string }
interface Work { macs: number; params: number; bytes: number }
interface Spread { min: number; mean: number; max: number }

interface Device {
  id: string;
  name: string;
  type: "gpu" | "cpu" | "reference" | "runtime";
  driver: string;
  default: boolean;
  health: string;
  worker: { state: string; restarts: number; error: string | null };
  running: { id: number; progress: Progress | null; cancelled: boolean } | null;
  queued: number;
  expected_wait_s: number | null;
  lease: { owner: string; device: string | null; expires_at: string } | null;
  drain: { reason: string } | null;
  clock_mhz: number | null;
  temperature_c: number | null;
}
interface DeviceList { board: string; devices: Device[]; warnings: Warning[] }

interface Job {
  id: number;
  state: State;
  board: string;
  device: string;
  workload: string | null;
  suite: number | null;
  created_at: string;
  started_at: string | null;
  finished_at: string | null;
  request: JsonObject;
  native: JsonObject | null;
  progress: Progress | null;
  waiting_for: string | null;
  error: { title: string; detail: string } | null;
  result: Result | null;
}
interface JobList { jobs: Job[]; next: string | null; seq: number }

interface Suite {
  id: number;
  name?: string | null;
  state: State;
  total: number;
  counts: Record<State, number>;
  created_at: string;
  finished_at: string | null;
}

interface Statistics extends Spread {
  median: number;
  p90: number;
  p99: number;
  stddev: number;
  ci95: Interval | null;
}
interface Timing {
  wall_ms: Statistics;
  device_ms: Statistics | null;
  runs: number;
  stopped_by: string;
  cold: { wall_ms: number; device_ms: number | null } | null;
  warmup_runs: number;
}
interface Output {
  name: string;
  shape: number[];
  dtype: string;
  sha256: string;
  canonical_sha256: string;
  stats: Spread | null;
}
interface Counts {
  busy_cycles?: number;
  busy_ms?: number;
  arithmetic_use?: number;
  load_store_use?: number;
  texture_use?: number;
  memory_read_bytes?: number;
  memory_write_bytes?: number;
}
interface Layer {
  name: string;
  op: string;
  shape: number[];
  kernel: string | null;
  variant?: string;
  block?: string;
  fused_into?: string;
  storage?: Record<string, string>;
  note?: string;
  macs?: number;
  time_ms?: number | null;
  share?: number | null;
  gflops?: number | null;
  gbs?: number | null;
  bound?: string | null;
  efficiency?: number | null;
  counters?: Counts | null;
}
interface Finding { code: string; share: number; detail: string }
interface Profile {
  runs: number;
  total_ms: number;
  layers_ms: number;
  gaps_ms: number;
  findings?: Finding[];
}
interface OutputDifference {
  name: string;
  shapes?: number[][];
  elements?: number;
  differing?: number;
  max_abs_error?: number | null;
  snr_db?: number | null;
}
interface Versus extends Comparison {
  request: JsonObject;
  result: Result;
  differences?: OutputDifference[];
}
interface Candidate {
  options: string;
  global: number[];
  local: number[] | null;
  status: string;
  detail?: string;
  wall_ms?: number;
  builtin_wall_ms?: number;
  ratio?: number | null;
}
interface UserKernel {
  name: string;
  arguments: { name: string; shape: number[] }[];
  builtin: { variant: string };
  best: number | null;
  candidates: Candidate[];
}
interface Roofline {
  bound: string | null;
  ideal_ms: number;
  efficiency: number | null;
  gflops: number;
  gbs: number;
  peaks: { bandwidth_gbs: number; f32_gflops: number; int8_gops: number; launch_ms: number };
}
interface Deviation {
  name: string;
  snr_db: number | null;
  cosine: number | null;
  max_abs_error: number | null;
}
interface LayerDeviation extends Deviation { op: string; includes: string[]; loss_db: number }
interface Accuracy {
  samples: number;
  top1_agreement: number | null;
  top1_accuracy?: number;
  top1_accuracy_f32?: number;
  outputs: Deviation[];
  layers: LayerDeviation[];
  worst_layer: string | null;
}
interface Runtime {
  name: string;
  version: string;
  threads: number;
  ran_on: Record<string, number | null>;
  transfers_timed: boolean;
}
interface TokenRate {
  tokens: number;
  tokens_per_s: number | null;
  ci95: Interval | null;
  bound?: string | null;
  efficiency?: number | null;
  energy_per_token_mj?: number | null;
}
interface Llm {
  prefill: TokenRate;
  decode: TokenRate;
  first_token_ms: number | null;
  tokens: number[] | null;
}
interface Result {
  llm?: Llm;
  runtime?: Runtime;
  timing: Timing;
  setup_ms: { total: number; compile: number; tune: number; upload: number };
  verify: {
    status: string;
    max_abs_error: number | null;
    tolerance: number;
    layer: string | null;
    method?: string;
    reason?: string;
  };
  outputs: Output[];
  accuracy?: Accuracy;
  top?: { index: number; label: string; score: number }[] | null;
  work: Work;
  workload: string;
  layers?: Layer[];
  environment?: Record<string, string | null>;
  conditions?: {
    before: Record<`${"gpu" | "cpu" | "memory"}_governor`, string | null> | null;
    during: Record<string, Spread | null> | null;
    throttled_at_ms: number | null;
    energy_per_run_mj: number | null;
    energy_above_idle_mj?: number | null;
    idle_power_w?: number | null;
    power_sensor?: string | null;
  };
  warnings: Warning[];
  profile?: Profile | null;
  memory?: Record<`${"weights" | "activations" | "scratch" | "total"}_bytes`, number>;
  roofline?: Roofline | null;
  counters?: (Counts & { source: string; untried_on_hardware: boolean }) | null;
  kernel?: UserKernel;
  sustained?: { first_ms: number; last_ms: number; slowdown: number } | null;
  versus?: Versus | null;
}
interface Samples {
  wall_ms: number[];
  device_ms: Column | null;
  at_ms: number[];
  timeline?: ({ at_ms: number[] } & Record<string, Column | null>) | null;
  versus?: Samples;
}

interface Difference { ratio: number | null; ci95: Interval | null; verdict: Verdict | null }
interface Change { field: string; from: Json; to: Json }
interface TimePair extends Difference { a_ms: number | null; b_ms: number | null }
interface PhasePair extends TimePair { name: string; regression?: boolean }
interface LayerPair extends TimePair {
  name: string;
  op: string;
  a_variant: string | null;
  b_variant: string | null;
}
interface OutputChange { name: string | null; match: false | null; detail: string }
interface JobGroup extends TimePair {
  a: number[];
  b: number[];
  paired_by: "workload" | "name" | "position";
  regression: boolean;
  phases?: PhasePair[];
  outputs_match: boolean | null;
  output_differences: OutputChange[];
}
interface Gate {
  passed: boolean;
  threshold: number;
  judged: number;
  regressions: number;
  over_budget: number;
  changed_outputs: number;
  uncompared_outputs: number;
  unpaired: number;
  not_done: number;
}
interface Comparison extends Difference {
  outputs_match: boolean | null;
  output_differences?: OutputChange[];
  gate?: Gate;
  over_budget?: { ids: number[]; median_ms: number; budget_ms: number }[];
  same_workload?: boolean;
  changes?: Change[];
  layers?: LayerPair[] | null;
  phases?: PhasePair[];
}
interface SuiteComparison extends Comparison {
  groups: JobGroup[];
  unpaired: { a: number[]; b: number[] };
}

interface HistoryPoint {
  id: number;
  finished_at: string;
  state: State;
  wall_ms: number;
  ci95: Interval | null;
  llm?: Llm;
  outputs_match?: boolean | null;
  changes?: Change[];
}
interface HistoryFlag extends Difference {
  kind: "step" | "output_changed";
  id: number;
  previous_id: number;
  confirmed?: boolean;
  phase?: string;
  output_differences?: OutputChange[];
  changes: Change[];
}
interface HistorySeries {
  board: string;
  device: string;
  points: HistoryPoint[];
  flags: HistoryFlag[];
}

type FleetMark = "checksum_differs" | "wrong_output" | "failed" | "slower";
interface FleetBoard {
  board: string;
  device: string;
  hardware: string | null;
  finished_at: string;
  counts: Record<FleetMark, number>;
  marks: FleetMark[];
}
interface FleetCell {
  job: number;
  median_ms: number | null;
  ratio: number | null;
  twins: number;
  checksum: string | null;
  marks: FleetMark[];
}
interface FleetWorkload { workload: string; request: JsonObject; cells: (FleetCell | null)[] }
interface Fleet {
  total_boards: number;
  marked_boards: number;
  total_workloads: number;
  boards: FleetBoard[];
  workloads: FleetWorkload[];
}

interface Schema {
  type?: string;
  description?: string;
  default?: Json;
  enum?: string[];
  items?: Schema;
  additionalProperties?: Schema;
  properties?: Record<string, Schema>;
}
/** An entry of /v1/ops or /v1/models. */
interface Runnable {
  name: string;
  summary?: string;
  builtin?: boolean;
  params?: Schema;
  example: JsonObject;
}

interface UploadedModel { name: string; builtin: boolean; size: number; created_at: string }
interface ModelTensor { name: string; shape: number[]; dtype: string }
interface Model { inputs: ModelTensor[]; outputs: ModelTensor[]; layers: Layer[]; work: Work }

/** What a saved report holds: a view's address, and the daemon's answers by theirs. */
interface Report { view: string; created_at: string; answers: JsonObject }

/** What the router hands a view. */
interface Page {
  root: HTMLElement;
  /** The number in the path, as in #/jobs/17. */
  id: number;
  query: URLSearchParams;
  /** Aborted when the user leaves the view. */
  signal: AbortSignal;
  /** The view is for a saved report, so it fetches nothing but its own subject. */
  forReport?: boolean;
}
interface Route {
  path: string;
  title: string;
  load: () => Promise<(page: Page) => Promise<void>>;
  /** Puts it in the navigation, on the daemons for which this holds. */
  listed?: (daemon: Daemon) => boolean;
}

interface Window { Chart?: any }
