/* The formats of the results database, and converting one to the newest. */
#ifndef CLR_RESULTS_SCHEMA_H
#define CLR_RESULTS_SCHEMA_H

#include "results/database.h"

/* PRAGMA application_id, "clrn", and PRAGMA user_version. */
enum { CLR_APPLICATION_ID = 0x636c726e, CLR_FORMAT_VERSION = 2 };

/* Step i takes the tables from format i to the next. Each is a list of statements that ends with NULL. */
extern const char *const *const clr_format_steps[CLR_FORMAT_VERSION];

typedef struct {
    const char *name, *query;
} clr_view;

extern const clr_view clr_views[]; /* of the newest format; ends with one that has no name */

/* 0 for a database with nothing in it. Refuses another program's, and a newer clrun's. */
int clr_format_of(clr_database *database);
/* Takes the steps that the database lacks, makes the views again and scores the finished runs again. It is
 * one transaction, so a kill leaves the older format whole, and of several processes one does the work. */
void clr_convert(clr_database *database);

#endif
