#include "api/client/output/accuracy_view.h"

#include <stdio.h>
#include <string.h>

#define LAYERS_SHOWN 10

static Short snr_text(const json_t *figures)
{
    Short text;
    if (!json_at(figures, "snr_db"))
        return (Short){"not finite"};
    if (number_at(figures, "max_abs_error") == 0)
        return (Short){"exact"};
    snprintf(text.text, sizeof text.text, "%.1f dB", number_at(figures, "snr_db"));
    return text;
}

Short accuracy_summary(const json_t *accuracy)
{
    Short text = accuracy ? snr_text(json_at(accuracy, "outputs/0")) : (Short){""};
    size_t length = strlen(text.text);
    if (json_at(accuracy, "top1_agreement"))
        snprintf(text.text + length, sizeof text.text - length, ", %.2f%% agree",
                 100 * number_at(accuracy, "top1_agreement"));
    return text;
}

/* A step is named after its last layer, though the first often does the work. Converters join the
 * names of a layer's parts with ';', and the first of those is enough. */
static char *layer_title(const json_t *layer)
{
    const char *first = string_at(layer, "includes/0"), *last = string_at(layer, "name");
    return must_format("%.*s%s%.*s", (int)strcspn(first, ";"), first, *first ? " to " : "",
                       (int)strcspn(last, ";"), last);
}

void add_accuracy_facts(Table *facts, const json_t *accuracy)
{
    if (!accuracy)
        return;
    table_fact(facts, "Samples", "%.0f, compared with f32", number_at(accuracy, "samples"));
    if (json_at(accuracy, "top1_agreement"))
        table_fact(facts, "Top-1", "agrees with f32 on %.2f%%",
                   100 * number_at(accuracy, "top1_agreement"));
    if (json_at(accuracy, "top1_accuracy"))
        table_fact(facts, "", "right on %.2f%%, and in f32 on %.2f%%",
                   100 * number_at(accuracy, "top1_accuracy"),
                   100 * number_at(accuracy, "top1_accuracy_f32"));
    size_t index;
    json_t *item;
    json_array_foreach (json_at(accuracy, "outputs"), index, item)
        table_fact(facts, index ? "" : "Signal to noise", "%s: %s, cosine %.5f, largest error %.3g",
                   string_at(item, "name"), snr_text(item).text, number_at(item, "cosine"),
                   number_at(item, "max_abs_error"));
    json_array_foreach (json_at(accuracy, "layers"), index, item) {
        if (!json_equal(json_at(item, "name"), json_at(accuracy, "worst_layer")))
            continue;
        CLEANUP(free) char *title = layer_title(item);
        if (json_at(item, "snr_db"))
            table_fact(facts, "Loses most", "%s (%s): %.1f dB, which leaves %s", title,
                       string_at(item, "op"), number_at(item, "loss_db"), snr_text(item).text);
        else
            table_fact(facts, "Loses most", "%s (%s): it gives an infinity or a NaN", title,
                       string_at(item, "op"));
    }
}

typedef struct {
    const json_t *layer;
    double loss_db;
} Loss;

static int by_falling_loss(const void *a, const void *b)
{
    double first = ((const Loss *)a)->loss_db;
    double second = ((const Loss *)b)->loss_db;
    return (first < second) - (first > second);
}

void add_lossy_layers(Output *output, const json_t *accuracy)
{
    CLEANUP(free) Loss *lossy = NULL;
    size_t count = 0, index;
    json_t *layer;
    json_array_foreach (json_at(accuracy, "layers"), index, layer)
        if (number_at(layer, "loss_db") > 0)
            *APPEND(lossy, count) = (Loss){layer, number_at(layer, "loss_db")};
    if (!count)
        return;
    qsort(lossy, count, sizeof *lossy, by_falling_loss);

    CLEANUP(table_done) Table table = {0};
    table_header(&table, "Layers that lose most|Operator|>Loss|>Signal to noise|>Largest error");
    for (size_t i = 0; i < MIN(count, LAYERS_SHOWN); i++) {
        CLEANUP(free) char *title = layer_title(lossy[i].layer);
        bool is_finite = json_at(lossy[i].layer, "snr_db");
        table_text(&table, title);
        table_text(&table, string_at(lossy[i].layer, "op"));
        table_cell(&table, is_finite ? "%.1f dB" : "all", lossy[i].loss_db);
        table_text(&table, snr_text(lossy[i].layer).text);
        table_cell(&table, is_finite ? "%.3g" : "-", number_at(lossy[i].layer, "max_abs_error"));
    }
    output_table(output, &table);
}
