// Every view, in the order of the navigation. A new one needs only its entry here.
import { compareView } from "./views/compare.js";
import { devicesView } from "./views/devices.js";
import { fleetView } from "./views/fleet.js";
import { historyView } from "./views/history.js";
import { jobView } from "./views/job/job.js";
import { jobsView } from "./views/jobs.js";
import { newJobView } from "./views/new_job/new_job.js";
import { suiteView } from "./views/suite.js";
import { suitesView } from "./views/suites.js";

const always = () => true;

/**
 * An address without a path opens the first that is listed.
 * @type {Route[]}
 */
export const ROUTES = [
  { path: "/fleet", title: "Fleet", view: fleetView, listed: (daemon) => daemon.hub },
  { path: "/devices", title: "Devices", view: devicesView, listed: (daemon) => !daemon.hub },
  { path: "/jobs", title: "Jobs", view: jobsView, listed: always },
  { path: "/jobs/{id}", title: "Job", view: jobView },
  { path: "/suites", title: "Suites", view: suitesView, listed: (daemon) => !daemon.hub },
  { path: "/suites/{id}", title: "Suite", view: suiteView },
  { path: "/compare", title: "Compare", view: compareView, listed: always },
  { path: "/history", title: "History", view: historyView },
  { path: "/new", title: "New job", view: newJobView },
];
