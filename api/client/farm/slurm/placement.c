#include "api/client/farm/slurm/placement.h"

#include <string.h>

#include "api/client/connection/client.h"
#include "api/client/farm/slurm/slurm.h"
#include "api/client/output/text.h"
#include "base/text.h"

#define MAX_SHARDS 1000 /* Slurm's default MaxArraySize */
#define FEATURE_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_-."

const OptionGroup PLACEMENT_OPTIONS = {
    "Where to run",
    (const Option[]){
        {"on", "FEATURES", "Only boards with all of these, as in g52,fp16 or 'g52|g57'"},
        {"to", "any|each|all", "Any matching board (the default), one of each kind, or all"},
        {"partition", "NAME", "Slurm's partition, if not the default one"},
        {"shards", "N", "Cut a suite into this many tasks; by default one for each like board"},
        {0},
    },
};

typedef enum { TO_ANY, TO_EACH, TO_ALL } Spread;

static const Choice SPREADS[] = {{"any", TO_ANY}, {"each", TO_EACH}, {"all", TO_ALL}, {0}};

typedef struct {
    json_t *terms; /* all must hold; each is an array of features, of which one must */
    const char *partition;
    size_t job_count;
    int64_t shards; /* 0 if not given */
} Wish;

static bool read_terms(const char *text, json_t *terms, Error *error)
{
    CLEANUP(free) char *copy = must_strdup(text);
    for (char *rest = copy, *term; (term = strsep(&rest, ",&"));) {
        json_t *choices = json_array();
        json_array_append_new(terms, choices);
        for (char *feature; (feature = strsep(&term, "|"));) {
            if (!*feature || feature[strspn(feature, FEATURE_CHARACTERS)])
                return fail(error, ERROR_INVALID,
                            "--on: expected features such as g52,fp16 or g52|g57, got \"%.100s\"",
                            text);
            json_array_append_new(choices, json_string(feature));
        }
    }
    return true;
}

/* The node's own spelling of the feature, or NULL. The caller frees it. */
static char *find_feature(const json_t *node, const char *wanted, bool as_prefix)
{
    CLEANUP(free) char *copy = must_strdup(string_at(node, "features"));
    for (char *rest = copy, *feature; (feature = strsep(&rest, " "));)
        if (strncasecmp(feature, wanted, strlen(wanted) + !as_prefix) == 0)
            return must_strdup(feature);
    return NULL;
}

/* Also collects the features that matched, since Slurm refuses one that no node has. */
static bool matches(const json_t *node, const json_t *terms, json_t *found_by_term)
{
    bool has_all = true;
    size_t term_index, index;
    json_t *term, *choice;
    json_array_foreach (terms, term_index, term) {
        bool has_one = false;
        json_array_foreach (term, index, choice) {
            CLEANUP(free) char *feature = find_feature(node, json_string_value(choice), false);
            has_one |= feature != NULL;
            if (feature)
                json_object_set_new(json_array_get(found_by_term, term_index), feature,
                                    json_true());
        }
        has_all &= has_one;
    }
    return has_all;
}

static void add_keys(Buffer *text, json_t *set, const char *separator)
{
    const char *key, *before = "";
    json_t *value;
    buffer_add_text(text, "");
    json_object_foreach (set, key, value) {
        buffer_format(text, "%s%s", before, key);
        before = separator;
    }
}

static char *constraint_of(const json_t *found_by_term)
{
    Buffer text = {0};
    size_t index;
    json_t *found;
    json_array_foreach (found_by_term, index, found) {
        bool has_choice = json_object_size(found) > 1;
        buffer_format(&text, "%s%s", index ? "&" : "", has_choice ? "(" : "");
        add_keys(&text, found, "|");
        buffer_add_text(&text, has_choice ? ")" : "");
    }
    return buffer_take(&text);
}

/* sinfo marks the default partition with a star. */
static bool is_in_partition(const json_t *node, const char *partition)
{
    const char *own = string_at(node, "partition");
    size_t length = strcspn(own, "*");
    return partition ? strlen(partition) == length && strncmp(own, partition, length) == 0
                     : own[length] == '*';
}

/* A star after the state means that the node does not respond. */
static bool is_in_service(const json_t *node)
{
    const char *state = string_at(node, "state");
    CLEANUP(free)
    char *word = must_format("%.*s", (int)strspn(state, "abcdefghijklmnopqrstuvwxyz_"), state);
    return !strchr(state, '*') && text_has_word("idle mixed allocated completing planned", word);
}

static bool fail_no_board(const json_t *nodes, const Wish *wish, Error *error)
{
    CLEANUP(json_decref) json_t *known = json_object();
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node) {
        CLEANUP(free) char *features = must_strdup(string_at(node, "features"));
        if (is_in_partition(node, wish->partition) && text_has_word(features, FEATURE_OF_ALL))
            for (char *rest = features, *feature; (feature = strsep(&rest, " "));)
                json_object_set_new(known, feature, json_true());
    }
    if (!json_object_size(known))
        return fail(error, ERROR_INVALID,
                    "no node of the partition %.100s has the feature " FEATURE_OF_ALL
                    "; \"nnbench farm node\" prints a board's line for slurm.conf",
                    wish->partition ?: "that is Slurm's default");
    CLEANUP(buffer_done) Buffer list = {0};
    add_keys(&list, known, ", ");
    return fail(error, ERROR_INVALID, "no board matches --on; the boards' features are %s",
                list.bytes);
}

/* Gives {kind: [node]} of the matching boards that are in service. */
static bool find_boards(const Wish *wish, json_t *kinds, char **ret_constraint, Error *error)
{
    CLEANUP(json_decref) json_t *nodes = NULL;
    CLEANUP(json_decref) json_t *found_by_term = json_array();
    if (!slurm_nodes(NULL, &nodes, error))
        return false;
    for (size_t i = 0; i < json_array_size(wish->terms); i++)
        json_array_append_new(found_by_term, json_object());
    size_t index, matching = 0;
    json_t *node;
    json_array_foreach (nodes, index, node) {
        if (!is_in_partition(node, wish->partition) || !matches(node, wish->terms, found_by_term))
            continue;
        matching++;
        if (!is_in_service(node)) {
            say("nnbench: %s is left out: it is %s (%s)", string_at(node, "name"),
                string_at(node, "state"), string_at(node, "reason"));
            continue;
        }
        CLEANUP(free) char *kind = find_feature(node, KIND_PREFIX, true);
        if (!json_object_get(kinds, kind ?: ""))
            json_object_set_new(kinds, kind ?: "", json_array());
        json_array_append(json_object_get(kinds, kind ?: ""), node);
    }
    if (!matching)
        return fail_no_board(nodes, wish, error);
    *ret_constraint = constraint_of(found_by_term);
    return json_object_size(kinds) ||
           fail(error, ERROR_DAEMON, "none of the matching boards is in service");
}

static void add_group(json_t *groups, const Wish *wish, const char *label, size_t boards,
                      json_t *option)
{
    json_t *options = json_pack("[o]", option);
    if (wish->partition)
        json_array_append_new(options, json_sprintf("--partition=%s", wish->partition));
    size_t shards =
        MIN(MIN(wish->shards ? (size_t)wish->shards : boards, wish->job_count), MAX_SHARDS);
    json_array_append_new(groups, json_pack("{s:s,s:i,s:o}", "label", label, "shards", (int)shards,
                                            "options", options));
}

static void add_kind(json_t *groups, const Wish *wish, const char *constraint, const char *kind,
                     size_t boards)
{
    add_group(groups, wish, *kind ? kind : "any board", boards,
              json_sprintf("--constraint=%s%s%s", constraint, *kind ? "&" : "", kind));
}

/* The kind with the most idle boards, and then with the most boards. */
static const char *freest_kind(json_t *kinds)
{
    const char *kind, *best = "";
    json_t *nodes, *node;
    size_t best_idle = 0, best_count = 0, index;
    json_object_foreach (kinds, kind, nodes) {
        size_t idle = 0, count = json_array_size(nodes);
        json_array_foreach (nodes, index, node)
            idle += strncmp(string_at(node, "state"), "idle", strlen("idle")) == 0;
        if (idle > best_idle || (idle == best_idle && count > best_count)) {
            best = kind;
            best_idle = idle;
            best_count = count;
        }
    }
    return best;
}

bool place_run(const Invocation *invocation, size_t job_count, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *terms = json_pack("[[s]]", FEATURE_OF_ALL);
    CLEANUP(json_decref) json_t *kinds = json_object();
    CLEANUP(free) char *constraint = NULL;
    Wish wish = {terms, option_value(invocation, "partition"), job_count};
    const char *features = option_value(invocation, "on"), *kind;
    int spread = TO_ANY;
    if (!option_choice(invocation, "to", SPREADS, &spread, error) ||
        !option_integer(invocation, "shards", 1, MAX_SHARDS, &wish.shards, error) ||
        (features && !read_terms(features, terms, error)) ||
        !find_boards(&wish, kinds, &constraint, error))
        return false;

    *ret = json_array();
    if (spread == TO_ANY) {
        /* Times from different kinds of board would not add up to one suite's. */
        kind = job_count > 1 ? freest_kind(kinds) : "";
        add_kind(*ret, &wish, constraint, kind,
                 MAX(json_array_size(json_object_get(kinds, kind)), 1));
        return true;
    }
    json_t *nodes;
    json_object_foreach (kinds, kind, nodes) {
        if (spread == TO_EACH)
            add_kind(*ret, &wish, constraint, kind, json_array_size(nodes));
        for (size_t i = 0; spread == TO_ALL && i < json_array_size(nodes); i++) {
            const char *name = string_at(json_array_get(nodes, i), "name");
            add_group(*ret, &wish, name, 1, json_sprintf("--nodelist=%s", name));
        }
    }
    return true;
}
