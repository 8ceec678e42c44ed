// Every view, in the order of the navigation. A new one needs only its entry here.
// Each is fetched when it is first opened, so that none waits for the others' files.

const always = () => true;
/** @type {(daemon: Daemon) => boolean} */
const onHub = (daemon) => daemon.hub;
/** @type {(daemon: Daemon) => boolean} */
const onBoard = (daemon) => !daemon.hub;

/**
 * An address without a path opens the first that is listed.
 * @type {Route[]}
 */
export const ROUTES = [
  { path: "/fleet", title: "Fleet", listed: onHub,
    load: async () => (await import("./views/fleet.js")).fleetView },
  { path: "/devices", title: "Devices", listed: onBoard,
    load: async () => (await import("./views/devices.js")).devicesView },
  { path: "/jobs", title: "Jobs", listed: always,
    load: async () => (await import("./views/jobs.js")).jobsView },
  { path: "/jobs/{id}", title: "Job",
    load: async () => (await import("./views/job/job.js")).jobView },
  { path: "/suites", title: "Suites", listed: onBoard,
    load: async () => (await import("./views/suites.js")).suitesView },
  { path: "/suites/{id}", title: "Suite",
    load: async () => (await import("./views/suite.js")).suiteView },
  { path: "/models", title: "Models", listed: onBoard,
    load: async () => (await import("./views/models.js")).modelsView },
  { path: "/compare", title: "Compare", listed: always,
    load: async () => (await import("./views/compare.js")).compareView },
  { path: "/history", title: "History",
    load: async () => (await import("./views/history.js")).historyView },
  { path: "/new", title: "New job",
    load: async () => (await import("./views/new_job/new_job.js")).newJobView },
];
