#include "report/tables/escapes.h"

#include "base/context.h"
#include "report/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static bool is_among(int character, const char *ascii)
{
    return character < 128 && strchr(ascii, character);
}

static bool is_decimal(const char *text)
{
    char *end = NULL;
    (void)strtod(text, &end);
    return !*end && !text[strspn(text, "+-.0123456789eE")];
}

/* Spreadsheets may trim a cell before they look at it, and East Asian ones take the signs at full width too.
 */
static bool looks_like_formula(const char *text)
{
    enum { TO_FULL_WIDTH = 0xFEE0 };
    if (*text == '\t' || *text == '\r')
        return true;
    for (const char *at = text; *text; text = at) {
        int first = clr_next_character(&at, "");
        if (!clr_is_blank(first))
            return is_among(first > TO_FULL_WIDTH ? first - TO_FULL_WIDTH : first, "=+-@") &&
                   !is_decimal(text);
    }
    return false;
}

/* An apostrophe in front keeps a spreadsheet from running the text. */
void clr_write_csv(FILE *out, const char *text, bool is_figure)
{
    bool quoted = strpbrk(text, ",\";\t\n");
    fputs(quoted ? "\"" : "", out);
    fputs(!is_figure && looks_like_formula(text) ? "'" : "", out);
    for (const char *at = text; *at;) {
        if (*at == '"')
            fputc('"', out);
        clr_write_character(out, clr_next_character(&at, "\t\n"));
    }
    fputs(quoted ? "\"" : "", out);
}

void clr_write_markdown(FILE *out, const char *text)
{
    for (const char *at = text; *at;) {
        bool inside_word =
            *at == '_' && at > text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        int character = clr_next_character(&at, "");
        if (is_among(character, "\\`*_[]<>|&~$") && !inside_word)
            fputc('\\', out);
        clr_write_character(out, character);
    }
}

/* pdfLaTeX stops at these, and the usual fonts of other engines lack them. */
static const struct {
    int character;
    const char *name;
} symbols[] = {
    {L'α', "\\alpha"},   {L'β', "\\beta"},   {L'γ', "\\gamma"}, {L'δ', "\\delta"},  {L'ε', "\\varepsilon"},
    {L'ϵ', "\\epsilon"}, {L'ζ', "\\zeta"},   {L'η', "\\eta"},   {L'θ', "\\theta"},  {L'ι', "\\iota"},
    {L'κ', "\\kappa"},   {L'λ', "\\lambda"}, {L'μ', "\\mu"},    {L'ν', "\\nu"},     {L'ξ', "\\xi"},
    {L'π', "\\pi"},      {L'ρ', "\\rho"},    {L'σ', "\\sigma"}, {L'τ', "\\tau"},    {L'υ', "\\upsilon"},
    {L'φ', "\\varphi"},  {L'ϕ', "\\phi"},    {L'χ', "\\chi"},   {L'ψ', "\\psi"},    {L'ω', "\\omega"},
    {L'Γ', "\\Gamma"},   {L'Δ', "\\Delta"},  {L'Θ', "\\Theta"}, {L'Λ', "\\Lambda"}, {L'Ξ', "\\Xi"},
    {L'Π', "\\Pi"},      {L'Σ', "\\Sigma"},  {L'Φ', "\\Phi"},   {L'Ψ', "\\Psi"},    {L'Ω', "\\Omega"},
    {L'±', "\\pm"},      {L'−', "-"},        {L'≤', "\\leq"},   {L'≥', "\\geq"},    {L'≈', "\\approx"},
    {L'≠', "\\neq"},     {L'∞', "\\infty"},  {L'∈', "\\in"},    {L'∇', "\\nabla"},  {L'∆', "\\Delta"},
    {L'ℓ', "\\ell"},     {L'′', "'"},        {L'∗', "*"},       {L'₀', "_0"},       {L'₁', "_1"},
    {L'₂', "_2"},        {L'₃', "_3"},       {L'₄', "_4"},      {L'₅', "_5"},       {L'₆', "_6"},
    {L'₇', "_7"},        {L'₈', "_8"},       {L'₉', "_9"},
};

/* Its name in a formula, or NULL. */
static const char *symbol_for(int character)
{
    for (int i = 0; character > SCHAR_MAX && i < CLR_COUNT(symbols); i++)
        if (symbols[i].character == character)
            return symbols[i].name;
    return NULL;
}

static bool is_greek(int character)
{
    return character >= 0x370 && character <= 0x3FF;
}

/* Its letters are then no symbols, and the document has a font for them. */
static bool has_greek_word(const char *text)
{
    enum { SHORTEST_WORD = 3 };
    int letters = 0;
    while (*text && letters < SHORTEST_WORD)
        letters = is_greek(clr_next_character(&text, "")) ? letters + 1 : 0;
    return letters == SHORTEST_WORD;
}

void clr_write_latex(FILE *out, const char *text, bool is_figure)
{
    static const char *const spelt[128] = {['\\'] = "\\textbackslash{}",
                                           ['~'] = "\\textasciitilde{}",
                                           ['^'] = "\\textasciicircum{}",
                                           ['<'] = "\\textless{}",
                                           ['>'] = "\\textgreater{}",
                                           ['|'] = "\\textbar{}",
                                           ['`'] = "\\textasciigrave{}",
                                           ['['] = "{[}",
                                           ['*'] = "{*}"}; /* these two would join the \\ before them */
    bool is_in_greek = has_greek_word(text);
    for (const char *at = text; *at;) {
        int character = clr_next_character(&at, "");
        const char *symbol = is_in_greek && is_greek(character) ? NULL : symbol_for(character);
        if (symbol)
            fprintf(out, "$%s$", symbol);
        else if (character == CLR_REPLACEMENT_CHARACTER) /* pdfLaTeX stops at it */
            fputc('?', out);
        else if (is_figure && character == '-' && isdigit((unsigned char)*at))
            fputs("$-$", out);
        else if (character < CLR_COUNT(spelt) && spelt[character])
            fputs(spelt[character], out);
        else if (is_among(character, "&%$#_{}"))
            fprintf(out, "\\%c", character);
        else if (is_among(character, "-',") && *at == character) /* two would join in one sign */
            fprintf(out, "%c{}", character);
        else
            clr_write_character(out, character);
    }
}
