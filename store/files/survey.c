#include "store/files/survey.h"

#include <dirent.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/log.h"
#include "store/sql.h"

#define MAX_NAMED_ENTRIES 20

DEFINE_CLEANUP(DIR, closedir)

bool store_survey_folder(Store *store, const char *name, Claim *claim, Error *error)
{
    CLEANUP(free) char *path = must_format("%s/%s", store->folder, name);
    if (!folder_create(path, error))
        return false;
    CLEANUP(closedir) DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(error, "cannot read %s", path);
    CLEANUP(buffer_done) Buffer unknown = {0};
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        bool is_known = entry->d_name[0] == '.';
        if (!is_known && !claim(store, entry->d_name, &is_known, error))
            return false;
        if (!is_known && count++ < MAX_NAMED_ENTRIES)
            buffer_format(&unknown, " %s", entry->d_name);
    }
    if (count)
        log_warning("the database does not know %d of the entries in %s. They may be those of a "
                    "database that was moved, lost or replaced, and are kept until you delete "
                    "them:%s%s",
                    count, path, unknown.bytes, count > MAX_NAMED_ENTRIES ? " ..." : "");
    return true;
}
