//! The commonest words of success and refusal in other languages. Any other prose stays unclear.

use std::sync::LazyLock;

use regex::Regex;
use wmcp_schema::regex;

use super::prose::{Sense, overall};

struct Language {
    /// Whether words stand apart, so that a match must be a whole word.
    spaced: bool,
    /// Includes plain negation, which outranks a word of success in its clause.
    refusal: &'static str,
    success: &'static str,
    unfinished: &'static str,
}

const LANGUAGES: &[Language] = &[
    // Spanish and Portuguese
    Language {
        spaced: true,
        refusal: "no (se|es|está|están|hay|existe|puede|pudo|pude|podemos|tiene|tienes|queda|quedan|ha|fue|encontrad[oa]|válid[oa]|disponible|permitid[oa])|não|inválid[oa]s?|erro|\
            falta|debe|deve|lo (siento|sentimos)|desculpe|agotad[oa]|(caduc|expir)ad[oa]|esgotad[oa]|obligatori[oa]|obrigatóri[oa]|desconocid[oa]|desconhecid[oa]|falhou|falha|fall[óo]|rechazad[oa]|\
            recusad[oa]|imposible|indisponível|demasiad[oa]s?|incorrect[oa]|ningún|ninguna|nenhuma?|error al",
        success: "(confirm|guard|agreg|adicion|cre|cri|actualiz|atualiz|elimin|envi|reserv|realiz|cambi|alter|registr|aplic|complet|borr|agend|cancel|modific|asign|marc)ad[oa]s?|(añad|remov|conclu|defin|establec)[ií]d[oa]s?|\
            salv[oa]s?|éxito|sucesso|correctamente|listo|se (añadió|guardó|agregó|creó|eliminó|envió|actualizó)",
        unfinished: "procesando|processando|pendiente|pendente|aguarde|espere",
    },
    // French and Italian
    Language {
        spaced: true,
        refusal: "n'(est|a|existe|avons|y)|ne (peut|sont|pouvons)|pas (de|été|disponible|valide|trouvé|possible)|non|erreur|errore|invalide|impossible de|impossibile|introuvable|expirée?|scadut[oa]|désolée?|échec|échoué|\
            doit|inconnue?|indisponible|obligatoire|requise?|manquante?|refusée?|trop|aucune?|spiacent[ei]|mancante|obbligatori[oa]|sconosciut[oa]|fallit[oa]|esaurit[oa]|purtroppo|tropp[oaie]|nessun[oa]?",
        success: "(ajout|enregistr|confirm|cré|supprim|envoy|réserv|modifi|effectu|sauvegard|retir|appliqu|termin|valid)ée?s?|mise? à jour|succès|c'est fait|\
            aggiunt[oaie]|(salv|conferm|cre|aggiorn|elimin|invi|prenot|complet|effettu|impost)at[oai]|rimoss[oaie]|successo",
        unfinished: "en cours|en attente|patienter|in corso|attendere",
    },
    // German, Dutch and Scandinavian
    Language {
        spaced: true,
        refusal: r"nicht|keine?[nrs]?|fehler|ungültig\w*|unbekannt\w*|leider|fehlt|fehlgeschlagen|muss|müssen|darf|erforderlich|ausverkauft|abgelaufen|bereits (gebucht|vergeben|belegt|reserviert|eingelöst)|verlopen|abgelehnt|zu (groß|hoch|lang|viele|klein|kurz|niedrig)|nur|niet|geen|fout|ongeldig\w*|onbekend\w*|helaas|mislukt|moet|verplicht|ontbreekt|te (hoog|laag|groot|klein|lang|kort|veel)|inte|ikke|ogiltig\w*|ugyldig\w*|misslyckades|fejl|feil",
        success: "erfolgreich|gespeichert|hinzugefügt|bestätigt|erstellt|aktualisiert|gelöscht|entfernt|gesendet|gebucht|geändert|reserviert|erledigt|gesetzt|angelegt|gelegt|\
            opgeslagen|toegevoegd|bevestigd|aangemaakt|bijgewerkt|verwijderd|verzonden|geboekt|gewijzigd|gelukt|gereserveerd|geplaatst|verzet|verplaatst|ingesteld|geannuleerd|storniert|verschoben|übernommen|spara[dt]s?|tillagd|lagret|gemt|tilføjet|bekräfta[dt]",
        unfinished: "wird (verarbeitet|geladen)|bitte warten|ausstehend|bezig|even geduld",
    },
    // Polish, Turkish, Indonesian and Vietnamese
    Language {
        spaced: true,
        refusal: r"nie|błąd|nieprawidłow\w+|brak|niestety|hata|geçersiz|değil|başarısız|yok|\w+[ae]m[ae]d[ıi]|gagal|tidak|maaf|không|lỗi|thất bại|chưa",
        success: r"dodano|ustawiono|zmieniono|anulowano|zarezerwowano|zapisano|usunięto|utworzono|zaktualizowano|wysłano|pomyślnie|başarı(yla|lı)|eklendi|kaydedildi|silindi|güncellendi|oluşturuldu|berhasil|ditambahkan|disimpan|thành công|đã (thêm|lưu|xóa|đặt|gửi|cập nhật)",
        unfinished: "przetwarzanie|işleniyor|sedang diproses|đang xử lý",
    },
    // Russian and Ukrainian
    Language {
        spaced: true,
        refusal: r"не|нет|немає|ошибка|помилка|нельзя|невозможно|неверн\w+|недопустим\w+|некорректн\w+|неизвестн\w+|недоступ\w+|недостаточно|невірн\w+|долж[ен]\w+|слишком|извините|к сожалению",
        success: r"успешно|успішно|готово|(добавлен|сохран[её]н|создан|обновл[её]н|удал[её]н|отправлен|подтвержд[её]н|оформлен|измен[её]н|забронирован|выполнен|установлен)[аоы]?|додано|збережено",
        unfinished: "обработка|подождите|ожидает",
    },
    // Japanese and Chinese
    Language {
        spaced: false,
        refusal: "ません|できない|エラー|失敗|失败|無効|无效|無效|不正|不明な|必須|必要です|期限切れ|申し訳|超えて|在庫切れ|満席|错误|錯誤|无法|無法|不能|不可|不存在|不足|不支持|不支援|不合法|不允许|不允許|\
            找不到|未找到|未能|未成功|不成功|没有|沒有|必须|只能|抱歉|有误|有誤|超出|超过|超過|缺少|售罄|售完|已满|已滿|已过期|已被|已存在",
        success: "(追加|保存|更新|削除|登録|作成|送信|予約|変更|設定|確定|注文|適用|キャンセル|取り消し|受け付け|入れ|承り)(し|され|いたし)?ました|完了|成功|完成|已(经|經)?(将|將|为|為|把|添加|加入|新增|保存|儲存|更新|删除|刪除|移除|创建|建立|发送|送出|提交|预订|預訂|预约|預約|设置|設定|确认|確認|切换|切換|取消|修改)",
        unfinished: "処理中|お待ち|处理中|處理中|稍候|稍等|正在",
    },
    // Korean, Arabic and Hindi
    Language {
        spaced: false,
        refusal: r"없습니다|없음|않습니다|않았|않은|않는|못했|실패|오류|잘못된|죄송|야 합니다|خطأ|تعذ|فشل|\bغير\b|\bلا\b|\bلم\b|عذر|يجب|नहीं|त्रुटि|अमान्य|विफल",
        success: r"(추가|저장|삭제|변경|예약|등록|생성|전송|설정)(되었|됐|했|하였)|완료|성공|담았습니다|\bتمت?\b|بنجاح|सफलतापूर्वक",
        unfinished: "처리 중|기다려|جاري|جارٍ",
    },
];

fn joined(words: fn(&Language) -> &'static str) -> Regex {
    let each = LANGUAGES.iter().map(|language| {
        if language.spaced { format!(r"\b(?:{})\b", words(language)) } else { words(language).to_owned() }
    });
    Regex::new(&each.collect::<Vec<_>>().join("|")).expect("valid built-in patterns")
}

static REFUSAL: LazyLock<Regex> = LazyLock::new(|| joined(|language| language.refusal));
static SUCCESS: LazyLock<Regex> = LazyLock::new(|| joined(|language| language.success));
static UNFINISHED: LazyLock<Regex> = LazyLock::new(|| joined(|language| language.unfinished));

/// `None` if no word is known. The text is in lower case.
pub(super) fn read(text: &str, only_reads: bool) -> Option<Sense> {
    let speaks_of_results = regex!(r"r[eé]sult|risultat|ergebnis|treffer|результат|結果|结果|결과|該当");
    if only_reads && speaks_of_results.is_match(text) {
        return Some(Sense::Data);
    }
    // "non-smoking" and "no hay problema" refuse nothing.
    let text = regex!(r"\bnon-\w+|no hay problema|pas de (problème|souci)|kein problem|geen probleem|nessun problema|ohne fehler|sin errores|sans erreur|問題ありません|没有问题").replace_all(text, "");
    let clauses =
        regex!(r"[.!,;:](\s|$)|[\n。！，、；：]").split(&text).filter(|clause| !clause.trim().is_empty());
    overall(clauses.enumerate().map(|(position, clause)| read_clause(clause, position == 0)))
}

fn read_clause(clause: &str, is_first: bool) -> Sense {
    // A request refuses only if nothing comes before it. After a report, it is courtesy, whatever its words.
    let request = regex!(
        r"\b(veuillez|bitte|por favor|per favore|alstublieft|пожалуйста|lütfen|proszę)\b|ください|下さい|てから|^\s*[请請]|주세요"
    );
    match (UNFINISHED.is_match(clause), request.is_match(clause)) {
        (true, _) => Sense::Undecided,
        (_, true) if !is_first => Sense::Unknown,
        _ if REFUSAL.is_match(clause) => Sense::Refusal,
        _ if SUCCESS.is_match(clause) && !clause.contains("てから") => Sense::Success,
        (_, true) => Sense::Refusal,
        _ => Sense::Unknown,
    }
}
