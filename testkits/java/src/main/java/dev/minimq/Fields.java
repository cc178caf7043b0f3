package dev.minimq;

import java.util.LinkedHashMap;
import java.util.Map;

/** Part of a request, under the API's names. The server checks it. */
abstract class Fields {
    final Map<String, Object> values = new LinkedHashMap<>();

    @Override
    public String toString() {
        return Json.write(values);
    }
}
